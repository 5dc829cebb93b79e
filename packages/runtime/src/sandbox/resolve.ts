import { realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve, sep } from "node:path";
import { checkOptions, holds, userHome } from "@codex-harness/internal";
import { CodexError, type ReadLimits, type Sandbox, sandboxMode } from "@codex-harness/protocol";

export type SandboxDetail = Omit<Extract<Sandbox, { mode: "workspace-write" }>, "mode"> & {
  mode: Extract<Sandbox, string>;
};

const SHAPE = {
  mode: "string",
  network: "boolean",
  writableTemp: "boolean",
  writableRoots: "array",
  denyRead: "array",
  readableRoots: "array",
} as const;

export function detailOf(sandbox: Sandbox = "read-only"): SandboxDetail {
  return { ...(typeof sandbox === "string" ? {} : sandbox), mode: sandboxMode(sandbox) };
}

export const limitsReads = ({ denyRead = [], readableRoots }: ReadLimits): boolean =>
  denyRead.length > 0 || readableRoots !== undefined;

export function checkSandboxOption(sandbox: Sandbox | undefined): void {
  const detail = detailOf(sandbox);
  checkOptions(detail, SHAPE, "sandbox");
  for (const name of ["writableRoots", "denyRead", "readableRoots"] as const) {
    if (detail[name]?.some((path) => typeof path !== "string" || path === "")) {
      throw new CodexError("invalid_option", `sandbox.${name} must be a list of paths.`);
    }
  }
  if (detail.mode === "danger-full-access" && limitsReads(detail)) {
    const message =
      "Reads cannot be confined under danger-full-access, which has no sandbox. Use workspace-write. A resumed thread keeps its denyRead until you give another, such as [].";
    throw new CodexError("invalid_option", message);
  }
}

/** A turn's sandbox keeps its thread's limits on reads. Each path comes out absolute. */
export function resolveSandbox(
  given: { thread: Sandbox | undefined; turn?: Sandbox },
  { cwd, local, isolate }: { cwd: string | undefined; local: boolean; isolate?: boolean },
): SandboxDetail {
  const thread = detailOf(given.thread);
  const own = detailOf(given.turn ?? given.thread);
  const absolute = (path: string): string => {
    if (local)
      return resolve(
        cwd ?? ".",
        path.replace(/^~(?=$|[\\/])/, () => userHome(`write ${path} in full`)),
      );
    if (isAbsolute(path)) return path;
    if (cwd !== undefined && !path.startsWith("~")) return resolve(cwd, path);
    throw new CodexError("invalid_option", `Give ${path} as an absolute path, or give cwd.`);
  };
  // The sandbox cannot mount over a link, and what a link leads to is what must be hidden.
  const real = (path: string): string => (local ? realPath(absolute(path)) : absolute(path));
  // The roots of an isolated thread only widen it, so a turn with full access has no use for them.
  const isOpen = own.mode === "danger-full-access" && isolate !== false;
  const readableRoots = own.readableRoots ?? (isOpen ? undefined : thread.readableRoots);
  const denied = [...new Set([...(thread.denyRead ?? []), ...(own.denyRead ?? [])].map(real))];
  // The sandbox cannot mount inside a folder that it has hidden. If asked to, it starts no command at all.
  const isCovered = (path: string): boolean =>
    denied.some((other) => other !== path && path.startsWith(join(other, sep)));
  const detail = {
    ...own,
    writableRoots: own.writableRoots?.map(absolute),
    writableTemp: own.writableTemp ?? (isolate === false && readableRoots === undefined),
    denyRead: denied.filter((path) => !isCovered(path)),
    readableRoots: readableRoots?.map(real),
  };
  checkSandboxOption(detail as Sandbox);
  return detail;
}

/** Follows links as far as the path exists. */
export function realPath(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
  }
}

/** Whether a path is a folder or lies in it, after following links. */
export function isWithin(folder: string, path: string): boolean {
  return holds(realPath(folder), realPath(path));
}
