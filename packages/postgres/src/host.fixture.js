// A host in a process of its own, for tests that kill or freeze it. It tells its parent all that it does.
import { createBridge, tool } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";

const { name, store, codexHome, cwd } = JSON.parse(process.argv[2]);
const report = (type, text) => void process.send({ type, text });

const pay = tool({
  name: "pay",
  description: "Pays",
  input: { type: "object" },
  run() {
    report("tool", "pay");
    return `Receipt from ${name}`;
  },
});

const bridge = await createBridge({
  store: postgresStore(store),
  codex: { codexHome },
  cwd,
  queueMode: "followup",
  tools: [pay],
  host: {
    deliver: (_, { text }) => report("reply", text),
    onEvent: (_, event) => report("event", JSON.stringify(event)),
    onNotice: ({ type }) => report("notice", type),
    onOutcome: (_, { status }) => report("outcome", status),
  },
});

process.once("SIGTERM", () => {
  void bridge.drain().then(() => process.disconnect());
  report("draining");
});
report("ready");
