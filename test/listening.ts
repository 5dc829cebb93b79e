import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { resolveCodex } from "@codex-harness/transport";
import { expect, onTestFinished } from "vitest";
import WebSocket, { WebSocketServer } from "ws";
import { folder } from "./support.js";

/** The real binary, listening on loopback or on a Unix socket. */
export async function listening({ codexHome }, { unix = false, token } = {}) {
  const scratch = folder({ token: token ?? "" });
  const socket = join(scratch, "a b:c");
  const auth = token ? ["--ws-auth", "capability-token", "--ws-token-file", join(scratch, "token")] : [];
  const args = ["app-server", "--listen", unix ? `unix://${socket}` : "ws://127.0.0.1:0", ...auth];
  const child = spawn(await resolveCodex(), args, {
    env: { ...process.env, CODEX_HOME: codexHome },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  onTestFinished(() => child.kill("SIGKILL") && exited);
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const urlOf = () => (unix ? `unix://${socket}` : /ws:\/\/127[\d.:]+(?=\D)/.exec(log)?.[0]);
  await expect.poll(() => (unix ? accepts(socket) : urlOf())).toBeTruthy();
  return { url: urlOf(), pid: child.pid };
}

/** A socket's file appears a moment before anything listens on it. */
async function accepts(path) {
  const probe = connect(path);
  await once(probe, "connect").finally(() => probe.destroy());
  return true;
}

/** Stands between a client and a server. `passes` sees each frame of either, and `drop` cuts all links. */
export async function proxy(target, passes = () => true, serverOptions = {}) {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, ...serverOptions });
  const drop = () => {
    for (const client of server.clients) client.terminate();
  };
  onTestFinished(() => drop() ?? server.close());
  server.on("connection", (client) => {
    const upstream = new WebSocket(target).on("error", () => {});
    const open = new Promise((resolve) => upstream.on("open", resolve));
    client.on("message", (data) => passes(JSON.parse(data)) && open.then(() => upstream.send(String(data))));
    upstream.on("message", (data) => passes(JSON.parse(data)) && client.send(String(data)));
    client.on("close", () => upstream.terminate());
  });
  await once(server, "listening");
  return { url: `ws://127.0.0.1:${server.address().port}`, drop };
}
