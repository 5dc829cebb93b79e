// Streams one turn, and interrupts it on Ctrl-C.
import process from "node:process";
import { connect } from "@codex-harness/runtime";

await using codex = await connect();
const thread = await codex.startThread({ cwd: process.cwd() });
const turn = thread.send(process.argv[2] ?? "What is in this folder?");
process.once("SIGINT", () => void turn.interrupt());

for await (const event of turn) {
  if (event.type === "text") process.stdout.write(event.delta);
}

const { status, usage, error } = await turn.outcome;
console.log(`\n${error?.message ?? status}, ${usage.totalTokens} tokens`);
process.exitCode = error ? 1 : 0;
