// A server that does as little as it can, so that the client is what gets measured.
// The prompt says what to send: "deltas 200000" or "frame 8000000".
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ANSWER } from "./script.js";

const turnId = "019b0000-0000-7000-8000-000000000002";
const itemId = "msg_0123456789abcdef0123456789abcdef";
const WORD = "word ";
const BATCH = 500;
const codexHome = process.env.CODEX_HOME ?? "";
/** About what Codex adds to a rollout as a short turn begins, and again as it ends. */
const rolloutLine = (type: string): string =>
  line({ type: "event_msg", payload: { type, turn_id: turnId, text: "x".repeat(1000) } });
const rolloutOf = (threadId: string): string => join(codexHome, "sessions", `rollout-${threadId}.jsonl`);
mkdirSync(join(codexHome, "sessions"), { recursive: true });

const shared = { cwd: "/", modelProvider: "stand-in" };
const thread = {
  ...shared,
  cliVersion: "0.146.0",
  createdAt: 0,
  updatedAt: 0,
  ephemeral: false,
  preview: "",
  source: "vscode",
  status: { type: "idle" },
  turns: [],
};
const policy = { approvalPolicy: "never", approvalsReviewer: "user", sandbox: { type: "readOnly" } };
const turn = { id: turnId, items: [], status: "inProgress", error: null };
const RESULTS: Record<string, object> = {
  initialize: { userAgent: "stand-in/0.146.0", codexHome, platformFamily: "unix", platformOs: "linux" },
  "account/read": { requiresOpenaiAuth: false },
  "config/read": { config: { model: "stand-in", model_reasoning_effort: "low" }, origins: {} },
  "skills/list": { data: [] },
  "thread/unsubscribe": { status: "unsubscribed" },
  "model/list": { data: [], nextCursor: null },
  "thread/loaded/list": { data: [], nextCursor: null },
  "turn/start": { turn },
};

function withThread({ threadId: id = crypto.randomUUID(), permissions, cwd = "/" }: Record<string, string>) {
  const own = { ...thread, id, cwd, sessionId: id, path: rolloutOf(id) };
  return {
    ...shared,
    ...policy,
    cwd,
    model: "stand-in",
    thread: own,
    activePermissionProfile: permissions ? { id: permissions } : null,
  };
}

/** Confinement runs one command on each server, to learn its paths. */
function exec({ command: [program = "", ...args] }: { command: string[] }): object {
  return { exitCode: 0, stdout: execFileSync(program, args, { encoding: "utf8" }), stderr: "" };
}

function resultOf(method: string, params: never): object {
  if (method === "thread/start" || method === "thread/resume") return withThread(params);
  if (method === "thread/read") return { thread: withThread(params).thread };
  return method === "command/exec" ? exec(params) : (RESULTS[method] ?? {});
}

const line = (frame: object): string => `${JSON.stringify(frame)}\n`;

async function write(text: string | Buffer): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, "drain");
}

interface TurnStart {
  threadId: string;
  input: object[];
  clientUserMessageId?: string;
}

async function play({ threadId, input, clientUserMessageId: clientId }: TurnStart): Promise<void> {
  const [, kind, size] = /(deltas|frame) (\d+)/.exec(JSON.stringify(input)) ?? [];
  const item = { type: "agentMessage", id: itemId, text: "" };
  await write(line({ method: "turn/started", params: { threadId, turn } }));
  const message = { type: "userMessage", id: "user", clientId, content: input };
  appendFileSync(rolloutOf(threadId), rolloutLine("task_started"));
  await write(line({ method: "item/completed", params: { threadId, turnId, item: message, completedAtMs: 0 } }));
  await write(line({ method: "item/started", params: { threadId, turnId, item, startedAtMs: 0 } }));
  if (kind === "deltas") {
    const params = { threadId, turnId, itemId, delta: WORD };
    const delta = line({ method: "item/agentMessage/delta", params, emittedAtMs: Date.now() });
    const batch = Buffer.from(delta.repeat(BATCH));
    for (let sent = 0; sent < Number(size); sent += BATCH) await write(batch);
  }
  const done = {
    ...item,
    text: kind ? WORD.repeat(kind === "deltas" ? Number(size) : Number(size) / WORD.length) : ANSWER,
  };
  await write(line({ method: "item/completed", params: { threadId, turnId, item: done, completedAtMs: 0 } }));
  appendFileSync(rolloutOf(threadId), rolloutLine("task_complete"));
  await write(line({ method: "turn/completed", params: { threadId, turn: { ...turn, status: "completed" } } }));
}

for await (const text of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(text);
  if (id === undefined) continue;
  await write(line({ id, result: resultOf(method, params as never) }));
  if (method === "turn/start") await play(params);
}
