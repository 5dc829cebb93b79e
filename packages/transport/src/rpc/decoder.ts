import { decode, type Message } from "./wire.js";

/** What the deltas of one item have in common: the frame up to the text, and what that part says. */
interface Run {
  head: string;
  method: unknown;
  params: object;
}

const HEAD = /^\{"method":"[\w/]+","params":\{(?:"\w+":"[\w-]*",)*"delta":/;
const REST = /("[^"\\]*(?:\\.[^"\\]*)*")\},"emittedAtMs":([1-9]\d*)\}$/y;
/** In a longer frame the head is too small a part to be worth saving. */
const MAX_LENGTH = 2048;

/** Gives what `decode` gives. A turn is mostly deltas, and nine tenths of each repeat the last, so that part is parsed once. */
export class Decoder {
  #run: Run | undefined;

  decode(frame: string): Message | undefined {
    if (frame.length > MAX_LENGTH) return decode(frame);
    return (this.#run && continueRun(this.#run, frame)) ?? this.#decodeWhole(frame);
  }

  #decodeWhole(frame: string): Message | undefined {
    const message = decode(frame);
    const head = message && HEAD.exec(frame)?.[0];
    // A copy, since a listener may change the params that it is given.
    const run = head ? { head, method: message.method, params: { ...(message.params as object) } } : undefined;
    this.#run = run && restOf(run, frame) ? run : undefined;
    return message;
  }
}

function restOf({ head }: Run, frame: string): RegExpExecArray | null {
  REST.lastIndex = head.length;
  return REST.exec(frame);
}

function continueRun(run: Run, frame: string): (Message & { emittedAtMs: number }) | undefined {
  // V8 compares a slice many times faster than it runs `startsWith`.
  const rest = frame.slice(0, run.head.length) === run.head && restOf(run, frame);
  if (!rest) return undefined;
  try {
    const params = { ...run.params, delta: JSON.parse(rest[1] as string) };
    return { method: run.method, params, emittedAtMs: Number(rest[2]) };
  } catch {
    return undefined;
  }
}
