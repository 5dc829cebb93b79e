import type { Ask, Open } from "./clients/client.js";
import { ANSWER } from "./script.js";

export const loadClient = async (name: string): Promise<Open> => (await import(`./clients/${name}.js`)).open;

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function medianOf(times: number, work: () => unknown): Promise<number> {
  const samples: number[] = [];
  while (samples.length < times) samples.push(await timed(work));
  return median(samples);
}

export async function askFor(ask: Ask, prompt = "Hello", expected = ANSWER.length): Promise<void> {
  const length = await ask(prompt);
  if (length !== expected) throw new Error(`The answer has ${length} characters, not ${expected}.`);
}

/** Takes samples of each in turn, so that a busy spell of the machine slows them all. */
export async function inTurns<Value>(takers: (() => Promise<Value>)[], rounds: number): Promise<Value[][]> {
  const all = takers.map((take) => ({ take, samples: [] as Value[] }));
  for (let round = 0; round < rounds; round++) {
    for (const { take, samples } of round % 2 ? all.toReversed() : all) samples.push(await take());
  }
  return all.map(({ samples }) => samples);
}
