import { accessSync, constants, readdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { CodexError, PINNED_VERSION } from "@codex-harness/protocol";
import which from "which";

export interface ResolveOptions {
  /** A path, or a name to look up on `PATH`. Default: `CODEX_PATH`, an installed `@openai/codex`, then `PATH`. */
  codexPath?: string;
  /** Changes to the host's environment. `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
}

const INSTALL = `Run "npm install @openai/codex@${PINNED_VERSION}", or give the binary's path as codexPath or CODEX_PATH.`;
const IN_NEXT =
  'A standalone build of Next.js leaves Codex out, unless outputFileTracingIncludes names "./node_modules/@openai/codex*/**".';

/** The absolute path of the Codex executable. Every check and every launch finds it here. */
export async function resolveCodex({ codexPath, env: changes }: ResolveOptions = {}): Promise<string> {
  const env = { ...process.env, ...changes };
  const chosen = codexPath || env.CODEX_PATH;
  // Looked up from this package, not from the working folder, which may be somebody else's code. A CommonJS bundle has no `import.meta`.
  const found = chosen
    ? await locate(chosen, env)
    : (nativeBinary(import.meta.url ?? __filename) ?? (await locate("codex", env)));
  if (found) return found;
  const what = chosen
    ? `${chosen} (from ${codexPath ? "codexPath" : "CODEX_PATH"}) is not an executable file`
    : "Codex is not installed";
  // Next.js writes this variable's value into the code that it bundles.
  const advice = !chosen && process.env.NEXT_RUNTIME ? `${INSTALL} ${IN_NEXT}` : INSTALL;
  throw new CodexError("binary_not_found", `${what}. ${advice}`, { details: { path: chosen } });
}

async function locate(name: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const path = name === basename(name) ? await onPath(name, env.PATH ?? env.Path) : name;
  // npm's Windows shim cannot be spawned without a shell, so take the binary that it would start.
  if (path && /\.cmd$/i.test(path)) return nativeBinary(resolve(path));
  return path && isExecutable(path) ? resolve(path) : undefined;
}

async function onPath(name: string, path = ""): Promise<string | undefined> {
  const lookUp = (candidate: string): Promise<string | null> => which(candidate, { path: path || " ", nothrow: true });
  const found = (await lookUp(name)) ?? (await lookUp(`${name}.cmd`));
  return found ? resolve(found) : undefined;
}

/** The binary inside the `@openai/codex` that `from` would import. Skipping its launcher saves a Node process. */
function nativeBinary(from: string): string | undefined {
  try {
    const launcher = createRequire(from).resolve("@openai/codex/package.json");
    const native = createRequire(launcher).resolve(`@openai/codex-${process.platform}-${process.arch}/package.json`);
    const vendor = join(dirname(native), "vendor");
    const name = process.platform === "win32" ? "codex.exe" : "codex";
    return readdirSync(vendor)
      .map((target) => join(vendor, target, "bin", name))
      .find(isExecutable);
  } catch {
    return undefined;
  }
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
