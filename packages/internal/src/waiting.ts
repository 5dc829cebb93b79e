import { setMaxListeners } from "node:events";
import { CodexError } from "@codex-harness/protocol";
import { checkKinds } from "./options.js";

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const nothing = (): void => {};

/** Starts a timer and returns what cancels it. A time too long for `setTimeout`, such as `Infinity`, never comes. */
export function after(ms: number, action: () => void): () => void {
  if (ms > LONGEST_TIMER_MS) return nothing;
  const timer = setTimeout(action, ms);
  return () => clearTimeout(timer);
}

/** Runs `action` on abort, at once if that has happened. Returns what removes the listener. */
export function onAbort(signal: AbortSignal | undefined, action: () => void): () => void {
  checkKinds({ signal: signal ?? undefined }, { signal: "signal" });
  if (signal?.aborted) action();
  if (!signal || signal.aborted) return nothing;
  // One signal may cover thousands of calls, and Node would print a warning at the eleventh.
  setMaxListeners(0, signal);
  signal.addEventListener("abort", action, { once: true });
  return () => signal.removeEventListener("abort", action);
}

/** Whether the promise settled in time. */
export function settlesWithin(ms: number, promise: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = after(ms, () => resolve(false));
    const settled = (): void => {
      cancel();
      resolve(true);
    };
    promise.then(settled, settled);
  });
}

export interface Deferred<Value> {
  promise: Promise<Value>;
  resolve(value: Value): void;
}

// `Promise.withResolvers` needs Node 22.
export function deferred<Value = void>(): Deferred<Value> {
  let resolve: (value: Value) => void = nothing;
  const promise = new Promise<Value>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

/** Exponential and jittered, so that callers who collided do not collide again. */
export function backoffMs(attempt: number): number {
  return Math.min(50 * 2 ** attempt, 2000) * (0.5 + Math.random());
}

export function abortError(what: string, signal: AbortSignal | undefined): CodexError {
  return new CodexError("aborted", `${what} was aborted.`, { cause: signal?.reason });
}

/** Stops waiting for `work` on abort. The work itself goes on. */
export function unlessAborted<Value>(
  what: string,
  signal: AbortSignal | undefined,
  work: Promise<Value>,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(abortError(what, signal)));
    void work.then(resolve, reject).finally(stopListening);
  });
}

/** Runs the host's code, which may never return. Its signal aborts, and we stop waiting, on time-out or abort. */
export async function withDeadline<Value>(
  what: string,
  { timeoutMs, signal }: { timeoutMs: number; signal?: AbortSignal },
  work: (signal: AbortSignal) => Value | Promise<Value>,
): Promise<Value> {
  const own = new AbortController();
  const cancel = after(timeoutMs, () =>
    own.abort(new CodexError("request_timeout", `${what} took over ${timeoutMs} ms.`)),
  );
  const stopListening = onAbort(signal, () => own.abort(abortError(what, signal)));
  try {
    own.signal.throwIfAborted();
    return await unlessAborted(what, own.signal, Promise.resolve(work(own.signal)));
  } catch (error) {
    throw own.signal.reason ?? error;
  } finally {
    cancel();
    stopListening();
  }
}

/** Returns a function that runs its tasks one at a time, in the order given. A failure stops no later task. */
export function inOrder(): <Value>(task: () => Value | Promise<Value>) => Promise<Value> {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.then(nothing, nothing);
    return result;
  };
}
