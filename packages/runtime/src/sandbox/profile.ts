import { basename, dirname, join } from "node:path";
import { CodexError, type ThreadStartResponse } from "@codex-harness/protocol";
import type { Link } from "../link/link.js";
import { limitsReads, realPath, type SandboxDetail } from "./resolve.js";

/** The fields of a request that opens a thread under a permission profile, which is how Codex confines reads. */
export interface ProfileParams {
  permissions: string;
  config: Record<string, unknown>;
}

type Server = Pick<Link, "local"> & { connection: Pick<Link["connection"], "request"> };

export const looksLikePattern = (path: string): boolean => /[*?[]/.test(path);

const binaries = new WeakMap<Server["connection"], Promise<string[]>>();

/**
 * Nothing where reads are not limited. A turn's `sandboxPolicy` keeps a profile's denied paths, so with those alone the
 * profile holds nothing else. It throws a list of readable roots away, so then the profile is the whole sandbox.
 */
export async function profileFor(
  link: Server,
  sandbox: SandboxDetail,
  cwd: string | undefined,
): Promise<ProfileParams | undefined> {
  if (!limitsReads(sandbox)) return undefined;
  const pattern = sandbox.denyRead?.find(looksLikePattern);
  if (pattern) {
    throw new CodexError(
      "containment_failed",
      `Codex cannot hide ${pattern}, since it takes *, ? and [ for a pattern. Hide a folder above it.`,
    );
  }
  const denied = (sandbox.denyRead ?? []).map((path) => [path, "deny"]);
  // A newer Codex lets an approved escalation read all that is not denied.
  if (sandbox.readableRoots && denied.length > 0 && !sandbox.readableRoots.includes("/"))
    denied.push([":root", "deny"]);
  const profile = sandbox.readableRoots
    ? {
        filesystem: Object.fromEntries([...(await allowed(link, sandbox, cwd)), ...denied]),
        network: { enabled: sandbox.network ?? false },
      }
    : { extends: ":read-only", filesystem: Object.fromEntries(denied) };
  // Named after its content, so that Codex's reply shows whether this very profile is in force.
  const { createHash } = await import("node:crypto");
  const name = `codex-harness-${createHash("sha256").update(JSON.stringify(profile)).digest("hex").slice(0, 16)}`;
  return { permissions: name, config: { default_permissions: name, [`permissions.${name}`]: profile } };
}

/** A managed policy makes Codex fall back to a profile of its own, without a word. */
export function requireProfile(
  wanted: string | null | undefined,
  opened: Pick<ThreadStartResponse, "activePermissionProfile">,
): void {
  if (!wanted?.startsWith("codex-harness-") || opened.activePermissionProfile?.id === wanted) return;
  const message =
    "Codex would not confine this thread's reads. Check whether a managed policy restricts permission profiles.";
  throw new CodexError("containment_failed", message, { details: { profile: opened.activePermissionProfile?.id } });
}

async function allowed(link: Server, sandbox: SandboxDetail, cwd: string | undefined): Promise<string[][]> {
  const { mode, readableRoots = [], writableRoots = [], writableTemp } = sandbox;
  const real = (path: string): string => (link.local ? realPath(path) : path);
  const own = cwd === undefined ? [] : [real(cwd)];
  const finding = binaries.get(link.connection) ?? codexFiles(link);
  binaries.set(link.connection, finding);
  finding.catch(() => binaries.delete(link.connection));
  const readable = [":minimal", ...(await finding), ...readableRoots, ...own];
  const writable =
    mode === "workspace-write"
      ? [...own, ...writableRoots.map(real), ...(writableTemp ? [":slash_tmp", ":tmpdir"] : [])]
      : [];
  return [...readable.map((path) => [path, "read"]), ...writable.map((path) => [path, "write"])];
}

/** On Linux each command starts through Codex's own binary. Only the server knows where that is, behind any wrapper. */
async function codexFiles({ connection }: Server): Promise<string[]> {
  const command = ["/bin/sh", "-c", "readlink /proc/1/exe; tr '\\0' '\\n' </proc/1/cmdline"];
  const { stdout } = await connection.request("command/exec", {
    command,
    cwd: "/",
    sandboxPolicy: { type: "readOnly" },
  });
  const [first = "", ...args] = stdout.split("\n");
  const binary = basename(first).includes("bwrap") ? args[args.indexOf("--") + 1] : first;
  if (!binary?.startsWith("/")) return [];
  // Codex's package keeps rg and bwrap beside the binary.
  return [binary, ...["codex-path", "codex-resources"].map((name) => join(dirname(binary), "..", name))];
}
