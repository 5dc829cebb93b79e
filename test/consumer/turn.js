import assert from "node:assert/strict";
import process from "node:process";
import { connect, run } from "@codex-harness/runtime";
import { fakeServer, scriptedHome, shell, stall } from "@codex-harness/testing";

const home = await scriptedHome([shell("echo $((6 * 7))"), '{"n":42}', stall()]);
const { codexHome, cwd, model } = home;
const outputSchema = { type: "object", properties: { n: { type: "number" } } };
const { output } = await run("Go", { codexHome, cwd, outputSchema, config: { model_reasoning_effort: "low" } });
assert.deepEqual(output, { n: 42 });
assert.match(model.requests[1].toolOutput, /^42$/m);

const codex = await connect({ codexHome });
const stop = new AbortController();
const turn = (await codex.startThread({ cwd })).send("Go", { signal: stop.signal });
await model.request(2);
stop.abort();
assert.equal((await turn.outcome).status, "interrupted");
await codex.close();
await home.close();

const fake = await fakeServer({ fault: "death-mid-turn" });
await assert.rejects(run("Go", { codexPath: fake.codexPath }), { code: "process_exited" });
await fake.close();
process.stdout.write("done\n");
