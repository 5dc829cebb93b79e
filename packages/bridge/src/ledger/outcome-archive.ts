import { fingerprint } from "../state/fingerprint.js";
import { REMEMBER_MS, type Settled, type Work } from "../state/work.js";
import type { Records } from "./store/records.js";

const MAX_RECENT = 32;
const MAX_RECENT_CHARACTERS = 64_000;
/** Lets a part gather several expired outcomes before it is rewritten for them. */
const PRUNE_SLACK_MS = 3_600_000;

/** One of 16 records, so that finding an id reads only one. */
const partOf = (id: string): string => fingerprint([id]).slice(0, 1);

/** The outcomes of the last 7 days that have left the work record, which every commit rewrites. */
export class OutcomeArchive {
  readonly #records: Records;

  constructor(records: Records) {
    this.#records = records;
  }

  async find({ settled, archive }: Work, id: string, now: number): Promise<Settled | undefined> {
    const among = (all: Settled[] = []): Settled | undefined =>
      all.find((one) => one.id === id && now - one.at < REMEMBER_MS);
    return among(settled) ?? (partOf(id) in archive ? among((await this.#read(partOf(id)))?.value.settled) : undefined);
  }

  /** Moves outcomes out of the work, and drops expired ones, if either is due. Resolves to what has changed. */
  async tidy(
    { settled, archive: before }: Work,
    now: number,
  ): Promise<{ ids: string[]; archive: Work["archive"] } | undefined> {
    const isLive = ({ at }: { at: number }): boolean => now - at < REMEMBER_MS;
    const size = settled.reduce((sum, { outcome }) => sum + outcome.text.length, 0);
    const moving =
      settled.length > MAX_RECENT || size > MAX_RECENT_CHARACTERS ? settled : settled.filter((one) => !isLive(one));
    const expired = Object.entries(before).flatMap(([part, at]) => (isLive({ at: at + PRUNE_SLACK_MS }) ? [] : part));
    if (moving.length + expired.length === 0) return undefined;

    const archive = { ...before };
    for (const part of new Set([...moving.filter(isLive).map(({ id }) => partOf(id)), ...expired])) {
      const stored = await this.#read(part);
      const all = [...(stored?.value.settled ?? []), ...moving.filter(({ id }) => partOf(id) === part)];
      const kept = [...new Map(all.map((one) => [one.id, one])).values()].filter(isLive);
      await this.#records.write(`outcomes-${part}`, { settled: kept }, stored?.revision ?? 0);
      if (kept.length > 0) archive[part] = kept.reduce((oldest, { at }) => Math.min(oldest, at), now);
      else delete archive[part];
    }
    return { ids: moving.map(({ id }) => id), archive };
  }

  #read(part: string) {
    return this.#records.read<{ settled: Settled[] }>(`outcomes-${part}`, ({ settled }) => Array.isArray(settled));
  }
}
