import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

/** Has a Codex binary emit its experimental schema, in a throwaway home. */
export async function emitBundle(codexPath: string): Promise<{ version: string; bundle: unknown }> {
  const home = await mkdtemp(join(tmpdir(), "codex-harness-schema-"));
  const codex = (...args: string[]) =>
    promisify(execFile)(codexPath, args, { env: { ...process.env, CODEX_HOME: home }, timeout: 60_000 });
  try {
    await writeFile(join(home, "config.toml"), "features.plugins = false\n");
    const { stdout } = await codex("--version");
    await codex("app-server", "generate-json-schema", "--experimental", "--out", home);
    const text = await readFile(join(home, "codex_app_server_protocol.schemas.json"), "utf8");
    return { version: stdout.trim().split(" ").at(-1) ?? "", bundle: JSON.parse(text) };
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}
