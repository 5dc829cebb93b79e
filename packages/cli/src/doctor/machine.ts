import { readFileSync } from "node:fs";
import { rmdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { findUserHome, messageOf, temporaryFolder } from "@codex-harness/internal";
import { NO_INIT } from "@codex-harness/runtime/internal";

/** A socket's path may have 104 bytes, and programs add names of their own. */
const LONGEST_TMPDIR = 80;

/** What is unusual about this machine or container, each with its remedy. */
export async function machineProblems(): Promise<string[]> {
  const problems = [
    process.platform === "win32" && "Reads cannot be confined on Windows. Run in WSL, or pass isolate: false.",
    // `docker exec` starts this command beside the host.
    (process.pid === 1 || /^(node|npm|deno|bun|next-server|MainThread)/.test(fromProc("1/comm"))) && NO_INIT,
    hasMaskedProc() &&
      "Parts of /proc are masked, so isolated commands have no /proc. Most work without. In Docker, --security-opt systempaths=unconfined gives them one.",
    !findUserHome() && "This user has no home folder. Set HOME, or give every Codex home and store as a path.",
    Buffer.byteLength(tmpdir()) > LONGEST_TMPDIR &&
      "TMPDIR is too long to hold a socket, which MCP servers and other programs may need. Set a shorter one.",
    await temporaryFolder("codex-harness-").then(rmdir).catch(messageOf),
  ];
  return problems.filter((problem) => typeof problem === "string");
}

/** The kernel mounts no new /proc where that would uncover something. It allows for binfmt_misc. */
function hasMaskedProc(): boolean {
  return /^\S+ \/proc\/(?!sys\/fs\/binfmt_misc|fs\/nfsd)/m.test(fromProc("self/mounts"));
}

function fromProc(name: string): string {
  try {
    return readFileSync(`/proc/${name}`, "utf8");
  } catch {
    return "";
  }
}
