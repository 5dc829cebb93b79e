import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
const FOLDERS = [...process.env.PATH.split(delimiter), ...versions.map((one) => join(DEBIAN, one, "bin")), "/usr/sbin"];

export const program = (name) => FOLDERS.map((folder) => join(folder, name)).find(existsSync);
export const newSchema = () => `test_${randomBytes(6).toString("hex")}`;

// The servers refuse to run as root.
const USER = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

function scratch() {
  const path = mkdtempSync(join(tmpdir(), "codex-harness-pg-"));
  if (USER.uid) chownSync(path, USER.uid, USER.gid);
  return path;
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export async function sql(url, text, values) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

async function serve(name, args, cwd, url) {
  const child = spawn(program(name), args, { ...USER, cwd, stdio: "ignore" });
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

/** A throwaway cluster on loopback. `crash` ends it with no checkpoint, so that `start` has to recover. */
export async function cluster() {
  const [data, port] = [scratch(), await freePort()];
  execFileSync(program("initdb"), ["-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"], {
    ...USER,
    cwd: data,
  });
  const url = `postgres://test@127.0.0.1:${port}/postgres`;
  const args = ["-D", data, "-p", String(port), "-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories="];
  let stop;
  const start = async () => {
    stop = await serve("postgres", args, data, url);
  };
  await start();
  const crash = () => stop("SIGQUIT");
  return { url, start, crash, close: () => crash().then(() => rmSync(data, { recursive: true, force: true })) };
}

/** PgBouncer in transaction mode. */
export async function pooler(target) {
  const [folder, port] = [scratch(), await freePort()];
  const { hostname, port: targetPort, username, password, pathname } = new URL(target);
  const server = `host=${hostname} port=${targetPort || 5432} user=${username} dbname=${pathname.slice(1)}`;
  const settings = `listen_addr=127.0.0.1\nlisten_port=${port}\nunix_socket_dir=\nauth_type=any\npool_mode=transaction\ndefault_pool_size=3`;
  writeFileSync(
    join(folder, "ini"),
    `[databases]\npooled=${server} ${password && `password=${password}`}\n[pgbouncer]\n${settings}\n`,
  );
  const url = `postgres://test@127.0.0.1:${port}/pooled`;
  const stop = await serve("pgbouncer", ["ini"], folder, url);
  return { url, close: () => stop("SIGKILL").then(() => rmSync(folder, { recursive: true, force: true })) };
}
