import { join } from "node:path";
import { resolveCodex } from "@codex-harness/transport";
import { expect, test } from "vitest";
import { folder, realThread } from "../../../../test/support.js";
import { decodeAfterNoise, envelopeOf } from "./wire.js";

test.each([
  ["the first frame", (codex) => `printf '\\033[?2004h'; exec ${codex}`],
  ["every frame", (codex) => `${codex} | while IFS= read -r line; do printf '{"a":1} "50%% {%s\\n' "$line"; done`],
])("a turn runs with noise before %s", async (_, script) => {
  const wrapper = `#!/bin/sh\n${script(`"${await resolveCodex()}" "$@"`)}\n`;
  const connect = { codexPath: join(folder({ wrapper }), "wrapper"), requestTimeoutMs: 5000 };
  const text = 'Braces } { and "quotes" \\';
  const { thread } = await realThread([text], { connect });
  expect(await thread.send("Go").outcome).toMatchObject({ status: "completed", text });
});

test.each([
  'Loaded {"id":1}',
  '{"method":"item/completed","params":{"arguments":{"id":1,"result":{}}',
  '{"method":"item/completed","params":{"list":[1,{"method":"turn/completed"}',
  `${'{"id":'.repeat(200_000)}}`,
])("neither noise nor the inside of a cut frame is taken for a frame: %#", (line) => {
  expect(decodeAfterNoise(line)).toBeUndefined();
});

test("an oversized reply is recognised behind noise", () => {
  expect(envelopeOf({ head: '\x1b[0m{"id":7,"result":{"a":"', tail: '"}}' }).id).toBe(7);
});
