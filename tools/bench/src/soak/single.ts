// Real turns through one bridge on the file store, while servers and the host are killed at random.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { createBridge, fileStore } from "@codex-harness/bridge";
import { scriptedHome } from "@codex-harness/testing";
import type { Report, Setup } from "./host.js";
import { TURNS } from "./options.js";
import { assertServersEnd, liveServers } from "./servers.js";

const CONVERSATIONS = 50;
const OUTCOMES_PER_KILL = 60;
const SILENCE_MS = 60_000;
const WHOLE_RUN_MS = 20 * 60_000;

// The answer lists what the model was told, so that the last one shows what Codex has kept.
await using home = await scriptedHome(
  ({ prompt, messages }) => (prompt === "recall" ? JSON.stringify(messages) : `Re: ${prompt}`),
  { record: false },
);
const setup: Setup = {
  codexHome: home.codexHome,
  cwd: home.cwd,
  store: join(home.codexHome, "store"),
  conversations: CONVERSATIONS,
};

const acknowledged = new Map<string, string[]>();
const turns = new Set<string | undefined>();
const servers: number[] = [];
const counts = new Map<string, number>();
const count = (what: string): void => void counts.set(what, (counts.get(what) ?? 0) + 1);
const deadline = AbortSignal.timeout(WHOLE_RUN_MS);

async function runHost(): Promise<void> {
  const script = fileURLToPath(new URL("host.js", import.meta.url));
  const host = spawn(process.execPath, [script, JSON.stringify(setup)], {
    stdio: ["pipe", "pipe", "inherit"],
    signal: deadline,
  });
  const exited = once(host, "exit");
  // SIGTERM is sent for nothing else, so it marks a hang.
  const silence = setTimeout(() => host.kill("SIGTERM"), SILENCE_MS);
  const killServer = (): void => {
    const live = liveServers(servers, home.codexHome);
    if (live.length > 0 && process.kill(live[randomInt(live.length)] as number, "SIGKILL")) count("servers killed");
  };
  for await (const line of createInterface({ input: host.stdout })) {
    silence.refresh();
    const report: Report = JSON.parse(line);
    if ("server" in report) {
      servers.push(report.server);
      continue;
    }
    const { conversationId, message, status, error, turnId } = report;
    count(error ? `${status} (${error})` : status);
    if (status === "completed") {
      turns.add(turnId);
      acknowledged.set(conversationId, [...(acknowledged.get(conversationId) ?? []), message]);
    }
    if (turns.size >= TURNS) host.stdin.end();
    else if (randomInt(OUTCOMES_PER_KILL) === 0)
      setTimeout(randomInt(2) ? killServer : () => host.kill("SIGKILL"), randomInt(100));
  }
  const [code, signal] = await exited;
  clearTimeout(silence);
  assert.notEqual(signal, "SIGTERM", "The host hung.");
  assert.ok(code === 0 || signal === "SIGKILL", "The host crashed.");
  if (signal) count("hosts killed");
}

while (turns.size < TURNS) await runHost();
await assertServersEnd(servers, home.codexHome);

await using bridge = await createBridge({
  codex: { codexHome: home.codexHome },
  cwd: home.cwd,
  store: fileStore(setup.store),
});
for (const [id, messages] of acknowledged) {
  const { entries } = await bridge.conversation(id).transcript({ limit: Infinity });
  const recalled = (await bridge.conversation(id).send("recall")).text;
  for (const message of messages) {
    const having = (type: string): number =>
      entries.filter((entry) => entry.type === type && "text" in entry && entry.text.includes(message)).length;
    assert.equal(having("user"), 1, `The transcript of ${id} does not have ${message} exactly once.`);
    assert.ok(recalled.includes(message), `The model of ${id} no longer sees ${message}.`);
  }
}
console.log(
  `${turns.size} turns in ${acknowledged.size} conversations, and nothing acknowledged was lost.`,
  Object.fromEntries(counts),
);
