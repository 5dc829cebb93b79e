import { AsyncLocalStorage } from "node:async_hooks";

/** Knows when code runs inside one of the host's functions that a conversation is waiting for. */
export class BlockingCalls {
  readonly #current = new AsyncLocalStorage<{ conversationId: string; name: string; isOver: boolean }>();
  #running = 0;

  async run<Value>(conversationId: string, name: string, call: () => Value | Promise<Value>): Promise<Value> {
    const frame = { conversationId, name, isOver: false };
    this.#running++;
    try {
      return await this.#current.run(frame, async () => await call());
    } finally {
      frame.isOver = true;
      // On Node 20 an enabled storage slows every promise of the host's.
      if (--this.#running === 0) this.#current.disable();
    }
  }

  /**
   * A wait for the conversation, from a function that the conversation waits for, would never end. Whoever does that
   * gets `instead`. The command itself is not affected, and neither is anybody who waits from elsewhere.
   */
  guard<Value>(conversationId: string, waiting: Promise<Value>, instead: (why: string) => Value): Promise<Value> {
    const inside = (): string | undefined => {
      const frame = this.#current.getStore();
      return frame?.conversationId === conversationId && !frame.isOver ? frame.name : undefined;
    };
    if (!inside()) return waiting;
    const why = (name: string): string =>
      `The conversation is waiting for ${name}, which therefore cannot wait for it. The call is stored, and runs afterwards.`;
    const chosen = (): Promise<Value> => {
      const name = inside();
      if (name) waiting.catch(() => {});
      return name ? Promise.resolve(why(name)).then(instead) : waiting;
    };
    return {
      // biome-ignore lint/suspicious/noThenProperty: only `then` shows who waits
      then: (onValue, onError) => chosen().then(onValue, onError),
      catch: (onError) => chosen().catch(onError),
      finally: (action) => chosen().finally(action),
      [Symbol.toStringTag]: "Promise",
    };
  }
}
