import { randomBytes } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort, scratch, serve } from "@codex-harness/bench/cluster";

export { cluster, program, sql } from "@codex-harness/bench/cluster";

export const newSchema = () => `test_${randomBytes(6).toString("hex")}`;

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
