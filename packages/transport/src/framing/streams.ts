import { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { CodexError } from "@codex-harness/protocol";
import { type Channel, MAX_FRAME_BYTES, type Receiver } from "./channel.js";
import { LineSplitter, NEWLINE } from "./lines.js";

export interface StreamOptions {
  /** What the server writes: a Node stream, a web stream or any async iterable of bytes. */
  input: AsyncIterable<Uint8Array>;
  /** What the server reads. */
  output: Writable | WritableStream<Uint8Array>;
  /** A longer frame is dropped as it is read, and fails the call that it answers. Default: 256 MiB. */
  maxFrameBytes?: number;
}

/** Text that is in use survives a garbage collection, and V8 grows its heap by what survives. So little is decoded at once. */
const PIECE_BYTES = 16 * 1024;

/** Newline-delimited frames over a pair of byte streams. */
export function streamChannel({ input, output, maxFrameBytes = MAX_FRAME_BYTES }: StreamOptions): Channel {
  const readable = input instanceof Readable ? input : Readable.from(input);
  const writable = "getWriter" in output ? Writable.fromWeb(output) : output;
  let cause: unknown;
  const hangUp = (error?: unknown): void => {
    cause ??= error;
    readable.destroy();
  };
  readable.on("error", hangUp);
  writable.on("error", hangUp);
  return {
    read: (receive) => readFrames(readable, maxFrameBytes, receive),
    send: (frame) => writeFrame(writable, frame),
    async close() {
      writable.end();
      hangUp();
      return new CodexError("connection_closed", "The stream from Codex ended.", { cause, retryable: true });
    },
  };
}

/** A stream that breaks counts as ended: its owner knows the cause. */
export async function readFrames(input: Readable, limit: number, receive: Receiver): Promise<void> {
  const splitter = new LineSplitter(limit);
  let busy: Promise<void> | undefined;
  const take = (bytes: Uint8Array): void => {
    const frames = splitter.push(bytes);
    // Node resumes a child's paused output when the child exits, so a chunk can come while we are busy.
    const waiting = busy ? busy.then(() => receive(frames)) : receive(frames);
    if (!waiting) return;
    busy = waiting;
    input.pause();
    void waiting.then(() => {
      if (busy !== waiting) return;
      busy = undefined;
      input.resume();
    });
  };
  // Events, because async iteration stops and restarts the pipe for every chunk.
  input.on("data", (chunk: Uint8Array | string) => {
    const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    for (let start = 0; start < bytes.length; ) {
      const end = bytes.indexOf(NEWLINE, start + PIECE_BYTES) + 1 || bytes.length;
      take(bytes.subarray(start, end));
      start = end;
    }
  });
  await finished(input, { writable: false }).catch(() => {});
  await busy;
  await receive(splitter.finish());
}

export function writeFrame(output: Writable, frame: string): Promise<void> | undefined {
  if (!output.writable || output.write(`${frame}\n`)) return undefined;
  // A stream that dies never drains, and then nothing more is to be sent.
  return new Promise((resolve) => output.once("drain", resolve));
}
