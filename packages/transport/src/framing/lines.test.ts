import fc from "fast-check";
import { expect, test } from "vitest";
import { envelopeOf } from "../rpc/wire.js";
import { LineSplitter } from "./lines.js";

function split(bytes, sizes, limit) {
  const splitter = new LineSplitter(limit);
  const frames = [];
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const end = at + sizes[turn % sizes.length];
    frames.push(...splitter.push(bytes.subarray(at, end)));
    at = end;
  }
  return [...frames, ...splitter.finish()];
}

test("any chunking gives the same frames, and drops just those past the limit", () => {
  const line = fc.string({ unit: fc.constantFrom("a", "é", "\u2028", "\u2029", "😀", "\r", '"'), maxLength: 30 });
  const sizes = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
  const property = fc.property(fc.array(line), sizes, fc.integer({ min: 1, max: 150 }), (lines, chunks, limit) => {
    const frames = split(Buffer.from(lines.map((one) => `${one}\n`).join("")), chunks, limit);
    expect(frames.map((frame) => (typeof frame === "string" ? frame : null))).toEqual(
      lines.map((one) => (Buffer.byteLength(one) > limit ? null : one)),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("a last frame needs no line feed", () => {
  expect(split(Buffer.from("a\nb"), [9], 9)).toEqual(["a", "b"]);
});

test.each([
  [(big) => ({ id: 7, result: { id: 1, big } }), { id: 7 }],
  [(big) => ({ error: { message: big, id: 1 }, id: "x" }), { id: "x" }],
  [(big) => ({ method: "a/b", id: 0, params: { big, id: 1 } }), { id: 0, method: "a/b" }],
  [(big) => ({ method: "a/b", params: { big, id: 1 }, emittedAtMs: 5 }), { id: undefined, method: "a/b" }],
])("an oversized frame keeps its envelope and nothing else: %#", (make, expected) => {
  const [frame] = split(Buffer.from(`${JSON.stringify(make("x".repeat(100_000)))}\n`), [1, 7, 4000], 1000);
  const { id, method } = envelopeOf(frame);
  expect({ id, method }).toEqual(expected);
  expect(frame.head.length + frame.tail.length).toBeLessThanOrEqual(1024);
});
