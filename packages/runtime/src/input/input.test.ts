import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { folder, PIXEL, realThread } from "../../../../test/support.js";
import { toUserInput } from "./input.js";

const IMAGES = {
  png: PIXEL,
  jpeg: "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAFA3PEY8MlBGQUZaVVBfeMiCeG5uePWvuZHI////////////////////////////////////////////////////2wBDAVVaWnhpeOuCguv/////////////////////////////////////////////////////////////////////////wAARCAAEAAQDASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAP/xAAYEAEBAAMAAAAAAAAAAAAAAAAAAwIRMf/EABQBAQAAAAAAAAAAAAAAAAAAAAD/xAAUEQEAAAAAAAAAAAAAAAAAAAAA/9oADAMBAAIRAxEAPwCmMJ64AD//2Q==",
  gif: "R0lGODdhBAAEAIMAAOHm69LX3MPIzbS5vqWqr5aboIeMkXh9gmluc1pfZEtQVTxBRi0yNx4jKA8UGQAFCiwAAAAABAAEAAAIFQAfOGjAYIGCBAgOGChAYICAAAACAgA7",
  webp: "UklGRjAAAABXRUJQVlA4ICQAAACwAQCdASoEAAQAAUAmJZwCdAEO+w/wAP6KIf/Fu5REdtd2AAA=",
};
const bytesOf = (format) => Buffer.from(IMAGES[format], "base64");
const dataUrl = (bytes) => `data:image/png;base64,${bytes.toString("base64")}`;
const fileWith = (bytes) => join(folder({ file: bytes }), "file");
const refusal = (text) => expect.objectContaining({ code: "invalid_option", message: expect.stringContaining(text) });

const BAD_BYTES = [
  ["no bytes", Buffer.alloc(0), "is empty"],
  ["text", Buffer.from("Hello"), "not a PNG, JPEG, GIF or WebP"],
  ["a PNG with a changed byte", bytesOf("png").fill(0, 45, 46), "damaged"],
  ["a PNG with no end", bytesOf("png").subarray(0, -12), "damaged"],
  ...Object.keys(IMAGES).map((format) => [`a cut ${format}`, bytesOf(format).subarray(0, 40), "damaged"]),
  ["a GIF cut in its frame", bytesOf("gif").subarray(0, -10), "damaged"],
];

describe("on the real binary", () => {
  const imagesIn = ({ body }) => body.input.at(-1).content.filter(({ type }) => type === "input_image");

  test("each format reaches the model, whatever it is called and whatever follows it", async () => {
    const { thread, model } = await realThread(["Seen"]);
    const parts = Object.keys(IMAGES).flatMap((format) => [
      { type: "image", url: dataUrl(bytesOf(format)) },
      { type: "localImage", path: fileWith(Buffer.concat([bytesOf(format), Buffer.from("trailer")])) },
    ]);
    await thread.send(parts).outcome;
    expect(imagesIn(model.requests[0])).toHaveLength(parts.length);
  });

  test("Codex drops every file that we refuse", async () => {
    const { codex, thread, model } = await realThread(["Seen"]);
    const input = BAD_BYTES.map(([, bytes]) => ({ type: "localImage", path: fileWith(bytes) }));
    await codex.request("turn/start", { threadId: thread.id, input });
    expect(imagesIn(await model.request(0))).toEqual([]);
  });

  test("a refused image stays out of the history", async () => {
    const { thread, model } = await realThread(["Hello"]);
    expect((await thread.send({ type: "image", url: PIXEL }).outcome).error).toEqual(refusal("not a data URL"));
    await thread.send("Hi").outcome;
    expect(JSON.stringify(model.requests)).not.toContain(PIXEL);
  });
});

test.each(BAD_BYTES)("%s is refused, as a file and as a URL", (_, bytes, cause) => {
  expect(() => toUserInput({ type: "localImage", path: fileWith(bytes) }, true)).toThrow(refusal(cause));
  expect(() => toUserInput({ type: "image", url: dataUrl(bytes) }, false)).toThrow(refusal(cause));
});

test.each([
  [{ type: "image", url: "https://images.test/a.png" }, "remote URL"],
  [{ type: "image", url: "file:///a.png" }, "not a data URL"],
  [{ type: "image" }, "not a data URL"],
  [{ type: "image", url: `data:image/png,${PIXEL}` }, ";base64"],
  [{ type: "image", url: `data:image/png;base64,${PIXEL}\n` }, "bad base64"],
  [{ type: "image", url: `data:image/png;base64,${PIXEL.slice(0, -2)}` }, "bad base64"],
  [{ type: "localImage", path: "." }, "is not a file"],
  [{ type: "localImage", path: "/no/such.png" }, "does not exist"],
  [{ type: "audio", url: "AAAA" }, "not a data URL"],
  [{ type: "localAudio", path: "/no/such.wav" }, "does not exist"],
  [[null], "must be text or an object"],
])("%j is refused", (part, cause) => {
  expect(() => toUserInput(part, true)).toThrow(refusal(cause));
});

test("a path on another machine is left to Codex", () => {
  const part = { type: "localImage", path: "there.png" };
  expect(toUserInput(part, false)).toEqual([part]);
});

test("a skill's path is relative to the host's folder", () => {
  expect(toUserInput({ type: "skill", name: "a", path: "README.md" }, true)[0].path).toBe(resolve("README.md"));
});
