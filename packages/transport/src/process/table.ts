import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { promisify } from "node:util";

export interface ProcessEntry {
  pid: number;
  parent: number;
  /** Its session where the system tells, else its process group. Either is the pid of the leader. */
  leader: number;
  /** Tells it from a later process with the same pid. */
  startedAt: string;
}

/** The machine's live processes. Those in `skip` may be left out, which keeps a frequent look cheap. */
export async function listProcesses(skip: Set<number>): Promise<ProcessEntry[]> {
  const pids = pidsInProc();
  if (!pids) return listWithPs();
  // A pid that has gone may come back as one of ours.
  for (const pid of skip) if (!pids.has(pid)) skip.delete(pid);
  return [...pids].flatMap((pid) => (skip.has(pid) ? [] : (readStat(pid) ?? [])));
}

/** Absent on macOS, and under Deno without `--allow-all`. */
export function pidsInProc(): Set<number> | undefined {
  try {
    return process.platform === "linux" ? new Set(readdirSync("/proc").map(Number).filter(Boolean)) : undefined;
  } catch {
    return undefined;
  }
}

export function hasVariable(pid: number, name: string): boolean {
  return readProc(pid, "environ")?.includes(`${name}=`) ?? false;
}

function readProc(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return undefined;
  }
}

function readStat(pid: number): ProcessEntry | undefined {
  const stat = readProc(pid, "stat");
  // The fields follow the command name, which is in brackets and may hold anything.
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!fields || fields[0] === "Z") return undefined;
  return { pid, parent: Number(fields[1]), leader: Number(fields[3]), startedAt: String(fields[19]) };
}

export async function listWithPs(): Promise<ProcessEntry[]> {
  const columns = ["pid=", "ppid=", "pgid=", "stat=", "lstart="].flatMap((column) => ["-o", column]);
  const { stdout } = await promisify(execFile)("/bin/ps", ["-A", ...columns], { maxBuffer: 2 ** 26, timeout: 5000 });
  return stdout.split("\n").flatMap((line) => {
    const [pid, parent, leader, state, ...start] = line.trim().split(/\s+/);
    if (!state || state.startsWith("Z")) return [];
    return { pid: Number(pid), parent: Number(parent), leader: Number(leader), startedAt: start.join(" ") };
  });
}
