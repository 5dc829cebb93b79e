import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import { after, inOrder } from "@codex-harness/internal";

/** A piece of SQL about one conversation. In it `$1` is the conversation's key, and `values` are `$2` and up. */
export interface Fragment {
  text: string;
  values: unknown[];
}

/** A change to one conversation's rows. */
export interface Write {
  /** They touch only the key in `own`, which is empty when the writer is fenced out. The first returns what it changed. */
  statements: string[];
  values: unknown[];
  /**
   * Names the rows that it may change, or is absent if those could be any. PostgreSQL applies only one of a statement's
   * changes to a row, so two writes with the same name never share a statement.
   */
  rows?: string;
  /** Whether it should wait a moment for another write to go with. */
  withNext?: boolean;
  /** Whether a crash of the database may lose it. Any later write that waits for the disk flushes it too. */
  unsynced?: boolean;
}

/** `changed` has an entry for each write. */
export interface Written {
  owned: boolean;
  changed: boolean[];
}

/** One statement that makes all the writes, and gives a `Written`. `own` selects the conversation's row and locks it. */
export function jointStatement(own: Fragment, writes: Write[]): Fragment {
  const values = [...own.values];
  const parts = writes.flatMap((write, at) => {
    const shift = values.push(...write.values) - write.values.length;
    const renumber = (whole: string, number: string): string => (number === "1" ? whole : `$${Number(number) + shift}`);
    return write.statements.map((text, part) => `write_${at}_${part} AS (${text.replace(/\$(\d+)/g, renumber)})`);
  });
  const changed = writes.map((_, at) => `EXISTS (SELECT FROM write_${at}_0)`);
  const unsynced = writes.every((write) => write.unsynced) ? ", set_config('synchronous_commit', 'off', true)" : "";
  const result = `EXISTS (SELECT FROM own) AS owned, ARRAY[${changed}] AS changed${unsynced}`;
  return { text: `WITH own AS (${own.text}), ${parts} SELECT ${result}`, values };
}

const WITH_NEXT_MS = 50;

interface Waiting {
  write: Write;
  resolve(changed: boolean): void;
  reject(error: unknown): void;
}

/**
 * Makes one conversation's writes in the order of the calls. They would take turns at its row lock anyway, so those
 * that wait at the same time share a statement, and with it a round trip and a flush of the disk.
 */
export class WriteQueue {
  readonly #send: (writes: Write[]) => Promise<boolean[]>;
  readonly #inOrder = inOrder();
  readonly #waiting: Waiting[] = [];

  /** `send` makes all the writes or none. */
  constructor(send: (writes: Write[]) => Promise<boolean[]>) {
    this.#send = send;
  }

  /** Resolves to whether the write changed a row. */
  add(write: Write): Promise<boolean> {
    const changed = new Promise<boolean>((resolve, reject) => this.#waiting.push({ write, resolve, reject }));
    if (write.withNext) return changed.finally(after(WITH_NEXT_MS, () => this.#flush()));
    this.#flush();
    return changed;
  }

  #flush(): void {
    void this.#inOrder(async () => {
      // A commit gathers its events for one turn of the loop, so it comes that much later than the writes around it.
      await nextTurnOfLoop();
      await nextTurnOfLoop();
      while (this.#waiting.length > 0) await this.#run(this.#takeCompatible());
    });
  }

  #takeCompatible(): Waiting[] {
    const names = this.#waiting.map(({ write }) => write.rows);
    const clash = names.findIndex((name, at) => at > 0 && (!name || !names[0] || names.indexOf(name) < at));
    return this.#waiting.splice(0, clash < 0 ? names.length : clash);
  }

  async #run(group: Waiting[]): Promise<void> {
    try {
      const changed = await this.#send(group.map(({ write }) => write));
      for (const [at, { resolve }] of group.entries()) resolve(changed[at] === true);
    } catch (error) {
      if (group.length === 1) return group[0]?.reject(error);
      // A write that the database refuses must not take the others with it.
      for (const one of group) await this.#run([one]);
    }
  }
}
