import { checkKinds, inOrder } from "@codex-harness/internal";
import type { Entry, TranscriptPage, TranscriptQuery } from "../api/transcript.js";
import type { NewEntry } from "../state/events.js";
import type { Records, Versioned } from "./store/records.js";
import { damaged } from "./store/store.js";

interface Page {
  entries: Entry[];
}
type Head = Versioned<Page> & { number: number };

// Only the last page is ever rewritten, so an append costs the same however long the conversation is.
const PAGE_CHARACTERS = 16_000;

/** The host's own record of a conversation, in numbered pages. In the store their names begin with "mirror". */
export class Transcript {
  readonly #records: Records;
  readonly #inOrder = inOrder();
  #head: Head | undefined;

  constructor(records: Records) {
    this.#records = records;
  }

  /** Stores entries in one write, after all that were appended before. `onSent` runs once the store has been asked. */
  append(bodies: NewEntry[], onSent?: () => void): Promise<void> {
    return this.#inOrder(async () => {
      const head = await this.#findHead();
      const entries = bodies.map((body, offset) => ({
        ...JSON.parse(JSON.stringify(body)),
        index: sizeOf(head) + offset,
        at: body.at ?? Date.now(),
      }));
      const full = JSON.stringify(head.value).length >= PAGE_CHARACTERS;
      const { number, value, revision } = full ? emptyPage(head.number + 1) : head;
      // After a failure the store is asked again, since the write may have landed.
      this.#head = undefined;
      const page = { entries: [...value.entries, ...entries] };
      const written = this.#records.write(`mirror-${number}`, page, revision);
      onSent?.();
      this.#head = { number, ...(await written) };
    });
  }

  size(): Promise<number> {
    return this.#inOrder(async () => sizeOf(await this.#findHead()));
  }

  async *newestFirst(before = Number.POSITIVE_INFINITY): AsyncGenerator<Entry> {
    const head = await this.#inOrder(() => this.#findHead());
    const entriesOf = async (number: number): Promise<Entry[]> => {
      const page = number === head.number ? head : await this.#read(number);
      if (!page) throw damaged("The transcript", `its page ${number} is missing`);
      return page.value.entries;
    };
    const startsInTime = async (number: number) => ((await entriesOf(number))[0]?.index ?? 0) < before;
    const last = before >= sizeOf(head) ? head.number : await lastThat(startsInTime, 0, head.number + 1);
    for (let number = last; number >= 0; number--) {
      for (const entry of (await entriesOf(number)).toReversed())
        if (entry.index < before) yield structuredClone(entry);
    }
  }

  async page(query: TranscriptQuery = {}): Promise<TranscriptPage> {
    checkKinds(query, { limit: "limit", search: "string" });
    const { limit = 50 } = query;
    const search = query.search?.toLowerCase();
    const found: Entry[] = [];
    for await (const entry of this.newestFirst(query.before)) {
      if (search && !("text" in entry && entry.text.toLowerCase().includes(search))) continue;
      if (found.length >= limit) return { before: found.at(-1)?.index, entries: found.reverse() };
      found.push(entry);
    }
    return { entries: found.reverse() };
  }

  /** Runs the removal of the records in line with appends, and then starts from nothing. */
  clear(remove: () => Promise<void>): Promise<void> {
    return this.#inOrder(() => {
      this.#head = undefined;
      return remove();
    });
  }

  #read(number: number): Promise<Versioned<Page> | undefined> {
    return this.#records.read<Page>(`mirror-${number}`, ({ entries }) => Array.isArray(entries));
  }

  /** Probing for the last page spares a second record that a kill could leave out of step. */
  async #findHead(): Promise<Head> {
    if (this.#head) return this.#head;
    const exists = async (number: number): Promise<boolean> => (await this.#read(number)) !== undefined;
    let beyond = 1;
    while (await exists(beyond)) beyond *= 2;
    const number = await lastThat(exists, beyond >> 1, beyond);
    this.#head = { ...emptyPage(number), ...(await this.#read(number)) };
    return this.#head;
  }
}

const emptyPage = (number: number): Head => ({ number, value: { entries: [] }, revision: 0 });
const sizeOf = (head: Head): number => (head.value.entries.at(-1)?.index ?? -1) + 1;

/** Binary search for the last number from `low` and below `beyond` for which `holds` does, or else `low`. */
async function lastThat(holds: (number: number) => Promise<boolean>, low: number, beyond: number): Promise<number> {
  if (beyond - low <= 1) return low;
  const middle = (low + beyond) >> 1;
  return (await holds(middle)) ? lastThat(holds, middle, beyond) : lastThat(holds, low, middle);
}
