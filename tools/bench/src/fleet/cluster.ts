// Throwaway PostgreSQL servers, for the benchmarks, the soak and the tests.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
const FOLDERS = [
  ...(process.env.PATH ?? "").split(delimiter),
  ...versions.map((one) => join(DEBIAN, one, "bin")),
  "/usr/sbin",
];
/** The servers refuse to run as root. */
const NOBODY = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

type Stop = (signal: NodeJS.Signals) => Promise<unknown>;

export interface Cluster extends AsyncDisposable {
  url: string;
  /** Ends the server with no checkpoint, so that `start` has to recover. */
  crash(): Promise<unknown>;
  start(): Promise<void>;
  close(): Promise<void>;
}

export const program = (name: string): string | undefined =>
  FOLDERS.map((folder) => join(folder, name)).find(existsSync);

function required(name: string): string {
  const path = program(name);
  if (!path) throw new Error(`${name} is missing. On Debian: apt-get install postgresql pgbouncer`);
  return path;
}

export function scratch(): string {
  const path = mkdtempSync(join(tmpdir(), "codex-harness-pg-"));
  if (NOBODY) chownSync(path, NOBODY.uid, NOBODY.gid);
  return path;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export async function sql<Row>(url: string, text: string, values?: unknown[]): Promise<Row[]> {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** Starts a server, and resolves once it answers at `url`. */
export async function serve(name: string, args: string[], cwd: string, url: string): Promise<Stop> {
  const child = spawn(required(name), args, { ...NOBODY, cwd, stdio: "ignore" });
  const exited = once(child, "exit");
  while (!(await sql(url, "SELECT 1").catch(() => false))) {
    if (child.exitCode !== null) throw new Error(`${name} exited with ${child.exitCode}.`);
    await sleep(50);
  }
  return (signal) => {
    child.kill(signal);
    return exited;
  };
}

/** A cluster on loopback. Each of `settings` is `name=value`. */
export async function cluster(settings: string[] = []): Promise<Cluster> {
  const [initdb, data, port] = [required("initdb"), scratch(), await freePort()];
  execFileSync(initdb, ["-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"], { ...NOBODY, cwd: data });
  const url = `postgres://test@127.0.0.1:${port}/postgres`;
  const all = [`port=${port}`, "listen_addresses=127.0.0.1", "unix_socket_directories=", ...settings];
  let stop: Stop;
  const start = async (): Promise<void> => {
    stop = await serve("postgres", ["-D", data, ...all.flatMap((setting) => ["-c", setting])], data, url);
  };
  await start();
  const crash = (): Promise<unknown> => stop("SIGQUIT");
  const close = (): Promise<void> => crash().then(() => rmSync(data, { recursive: true, force: true }));
  return { url, start, crash, close, [Symbol.asyncDispose]: close };
}
