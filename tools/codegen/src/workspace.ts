import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";

export const ROOT: URL = new URL("../../../", import.meta.url);
export const INSTALLED_CODEX: string = fileURLToPath(new URL("node_modules/.bin/codex", ROOT));

export async function readJson<Value>(path: string): Promise<Value> {
  return JSON.parse(await readFile(new URL(path, ROOT), "utf8"));
}

export const readResponseNames = (): Promise<Record<string, string>> => readJson("schema/responses.json");

/** Runs a script's work, and reports a failure without a stack trace. */
export async function main(work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    console.error(error instanceof Error ? error.message : error);
    process.exitCode = 1;
  }
}
