import { expect, test, vi } from "vitest";
import { realThread } from "../../../../test/support.js";
import { Decoder } from "./decoder.js";
import { decode } from "./wire.js";

const HEAD = '{"method":"item/agentMessage/delta","params":{"threadId":"t-1","itemId":"msg_1","delta":';
const frame = (text) => `${HEAD}${JSON.stringify(text)}},"emittedAtMs":17}`;

test.each([
  frame(""),
  frame('Quotes " and \\ and \n and 🙂 and \ud800'),
  frame('"},"emittedAtMs":1}'),
  frame("\n".repeat(100_000)),
  `${frame("A line end of Windows")}\r`,
  `${frame("Two on a line")}${frame("Second")}`,
  frame("Another item").replace("msg_1", "msg_2"),
  `${HEAD}"No time"}}`,
  `${HEAD}"A new field","more":"yes"},"emittedAtMs":17}`,
  `${HEAD}"A request"},"emittedAtMs":17,"id":4}`,
  `${HEAD}"Twice"},"method":"other","params":null}`,
  `${HEAD}7},"emittedAtMs":17}`,
  `${HEAD}"A bad \\escape"},"emittedAtMs":17}`,
  `${HEAD}"A bare \t tab"},"emittedAtMs":17}`,
  `${HEAD}"A bad number"},"emittedAtMs":017}`,
  `${HEAD}"Cut sho`,
])("in a run of deltas, a frame means what it means alone: %#", (odd) => {
  const decoder = new Decoder();
  for (const one of [odd, frame("a"), frame("b"), odd, odd, frame("c"), frame("d")]) {
    expect(decoder.decode(one)).toStrictEqual(decode(one));
  }
});

test("a listener that changes one delta's params does not change the next", () => {
  const decoder = new Decoder();
  for (const text of ["a", "b", "c"]) {
    const { params } = decoder.decode(frame(text));
    expect(params).toEqual({ threadId: "t-1", itemId: "msg_1", delta: text });
    params.threadId = "changed";
  }
});

test("the deltas of the real binary form a run", async () => {
  const { thread } = await realThread(["Hello"]);
  const parse = vi.spyOn(JSON, "parse");
  await thread.send("Go").outcome;
  const [delta] = parse.mock.calls.find(([text]) => text.startsWith('{"method":"item/agentMessage/delta"'));
  const decoder = new Decoder();
  decoder.decode(delta);
  parse.mockClear();
  decoder.decode(delta);
  const parsed = parse.mock.calls.flat();
  parse.mockRestore();
  expect(parsed).toEqual(['"Hello"']);
});
