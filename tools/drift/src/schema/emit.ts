import { join } from "node:path";
import { messageOf, readText } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { scriptedHome } from "@codex-harness/testing";
import { type Limits, runProgram } from "../source/program.js";

export const BUNDLE_FILE = "codex_app_server_protocol.schemas.json";
const MAX_BUNDLE_BYTES = 16 * 1024 * 1024;
const ADVICE = "Check that it is a working Codex for this machine.";

/** Has a Codex binary emit its experimental schema, in a throwaway home. */
export async function emitBundle(
  codexPath: string,
  limits: Limits = {},
): Promise<{ version: string; bundle: unknown }> {
  const version = await versionOf(codexPath, limits);
  await using home = await scriptedHome();
  const args = ["app-server", "generate-json-schema", "--experimental", "--out", home.cwd];
  await runCodex(codexPath, args, home.codexHome, limits);
  try {
    return { version, bundle: await readBundle(join(home.cwd, BUNDLE_FILE)) };
  } catch (cause) {
    const message = `${codexPath} emitted no usable schema. ${ADVICE} ${messageOf(cause)}`;
    throw new CodexError("schema_unavailable", message, { cause });
  }
}

export async function versionOf(codexPath: string, limits: Limits): Promise<string> {
  await using home = await scriptedHome();
  const version = /\d+\.\d+\.\d+[\w.+-]*/.exec(await runCodex(codexPath, ["--version"], home.codexHome, limits))?.[0];
  if (version) return version;
  throw new CodexError("schema_unavailable", `${codexPath} --version printed no version. ${ADVICE}`);
}

export async function readBundle(path: string): Promise<unknown> {
  const text = await readText(`the bundle ${path}`, path, MAX_BUNDLE_BYTES);
  try {
    return JSON.parse(text);
  } catch (cause) {
    const message = `The bundle ${path} is not valid JSON: ${messageOf(cause)}. Give the ${BUNDLE_FILE} that Codex emits.`;
    throw new CodexError("schema_unavailable", message, { cause });
  }
}

function runCodex(path: string, args: string[], codexHome: string, limits: Limits): Promise<string> {
  const failure = { code: "schema_unavailable", advice: ADVICE } as const;
  return runProgram(path, args, { ...limits, env: { CODEX_HOME: codexHome }, failure });
}
