// Stands in for OpenAI's login service on loopback. Codex reaches it as a proxy, which passes nothing on.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { folder } from "./support.js";

const claims = {
  email: "user@example.com",
  exp: 4_000_000_000,
  "https://api.openai.com/auth": { chatgpt_account_id: "account", chatgpt_plan_type: "plus" },
};
const TOKEN = [{ alg: "none" }, claims, "x"]
  .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
  .join(".");

function certificates() {
  const cwd = folder();
  const make = (name, ...more) => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    const args = ["req", "-x509", ...key, "-out", `${name}.pem`, "-subj", `/CN=${name}`, "-days", "2", ...more];
    execFileSync("openssl", args, { cwd, stdio: "pipe" });
  };
  make("authority");
  const extensions = ["subjectAltName=DNS:auth.openai.com,DNS:chatgpt.com", "basicConstraints=CA:FALSE"];
  make("service", "-CA", "authority.pem", "-CAkey", "authority.key", ...extensions.flatMap((one) => ["-addext", one]));
  const [key, cert] = ["service.key", "service.pem"].map((name) => readFileSync(join(cwd, name)));
  return { authority: join(cwd, "authority.pem"), key, cert };
}

/** `verdict` is the status that a device code's poll gets: 403 while the person has not agreed. */
export async function loginService() {
  const { authority, key, cert } = certificates();
  const service = { verdict: 403 };
  const account = {
    id: "account",
    workspace_backend_origin: "https://chatgpt.com",
    account_routing_override: "NO_CONSTRAINT",
  };
  const replies = {
    "/api/accounts/deviceauth/usercode": { device_auth_id: "device", user_code: "ABCD-1234", interval: "1" },
    "/api/accounts/deviceauth/token": { authorization_code: "code", code_challenge: "c", code_verifier: "v" },
    "/oauth/token": { id_token: TOKEN, access_token: TOKEN, refresh_token: "refresh" },
    "/backend-api/wham/accounts/check": { accounts: [account] },
  };
  const tls = createTlsServer({ key, cert }, (request, response) => {
    const [path] = request.url.split("?");
    const status = path.endsWith("deviceauth/token") ? service.verdict : replies[path] ? 200 : 404;
    request.resume().on("end", () => {
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(replies[path] ?? {}));
    });
  });
  const sockets = [];
  const proxy = createServer().on("connect", (_, socket) => {
    sockets.push(socket.on("error", () => {}));
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    tls.emit("connection", socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    proxy.close();
  });
  const url = `http://127.0.0.1:${proxy.address().port}`;
  service.env = {
    HTTPS_PROXY: url,
    https_proxy: url,
    CODEX_CA_CERTIFICATE: authority,
    CODEX_API_KEY: "",
    OPENAI_API_KEY: "",
  };
  return service;
}
