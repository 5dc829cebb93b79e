import { claimMs } from "./fleet/claim.js";
import { cluster } from "./fleet/cluster.js";
import { failoverMs } from "./fleet/failover.js";
import { COUNT_STATEMENTS, throughput } from "./fleet/throughput.js";
import { measure } from "./measure.js";
import { real, standIn, withThreads } from "./targets.js";

export type Row = [work: string, floor: string, peer: string, ours: string, target: string];
type Figure = { value: number };

const ms = ({ value }: Figure): string => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
const mib = ({ value }: Figure): string => `${value.toFixed(2)} MiB`;
const times = ({ value }: Figure, floor: Figure): string => `${(value / floor.value).toFixed(2)}×`;
const plus = ({ value }: Figure, floor: Figure): string => `+${(value - floor.value).toFixed(0)} ms`;

function best(peers: Record<string, Figure>, floor: Figure): string {
  const [name, figure] = Object.entries(peers).sort(([, a], [, b]) => a.value - b.value)[0] as [string, Figure];
  return `${times(figure, floor)} (${name})`;
}

export const SUITES: Record<string, () => Promise<Row[]>> = {
  async deltas() {
    await using target = await standIn();
    const { floor, provider, ours } = await measure(
      { floor: ["deltas", "bare"], provider: ["deltas", "provider"], ours: ["deltas", "runtime"] },
      target,
      9,
    );
    const memory = (sample: typeof floor): Figure => ({ value: sample.mib });
    return [
      ["200,000 deltas, time", ms(floor), best({ provider }, floor), times(ours, floor), "1.25×"],
      [
        "The same, peak memory",
        `${floor.mib.toFixed(0)} MiB`,
        best({ provider: memory(provider) }, memory(floor)),
        times(memory(ours), memory(floor)),
        "1.2×",
      ],
    ];
  },

  async ready() {
    await using target = await standIn();
    const { floor, provider, ours } = await measure(
      { floor: ["coldTurn", "bare"], provider: ["coldTurn", "provider"], ours: ["coldTurn", "runtime"] },
      target,
      15,
    );
    const ready = await measure({ floor: ["ready", "bare"], ours: ["ready", "runtime"] }, target, 31);
    return [
      ["Import to a started thread, stand-in", ms(ready.floor), "", plus(ready.ours, ready.floor), "+35 ms"],
      // The provider starts its server only for a turn.
      ["The same, on to a first answer", ms(floor), `${plus(provider, floor)} (provider)`, plus(ours, floor), ""],
    ];
  },

  async first() {
    await using target = await real();
    const { floor, ours, plain, pooled, ...peers } = await measure(
      {
        floor: ["coldTurn", "bare"],
        SDK: ["coldTurn", "sdk"],
        provider: ["coldTurn", "provider"],
        ours: ["coldTurn", "runtime"],
        plain: ["coldTurn", "plain"],
        pooled: ["prestartedTurn", "pool"],
      },
      target,
      31,
    );
    return [
      ["First turn, cold", ms(floor), best(peers, floor), times(ours, floor), "1.2×, and ahead of the SDK"],
      ["The same, with no onDrift", ms(floor), "", times(plain, floor), ""],
      ["First turn, pre-started pool", ms(floor), "", times(pooled, floor), "0.6×"],
    ];
  },

  async later() {
    await using target = await real();
    const { floor, ours, bridge, ...peers } = await measure(
      {
        floor: ["laterTurns", "bare"],
        SDK: ["laterTurns", "sdk"],
        provider: ["laterTurns", "provider"],
        ours: ["laterTurns", "runtime"],
        bridge: ["laterTurns", "bridge"],
      },
      target,
      5,
    );
    return [
      ["Later turns", ms(floor), best(peers, floor), times(ours, floor), "1.1×"],
      ["The same, bridge with file store", ms(floor), "", times(bridge, floor), "1.25×"],
    ];
  },

  async confined() {
    await using target = await real();
    const later = await measure({ floor: ["commandTurn", "runtime"], ours: ["commandTurn", "confined"] }, target, 5);
    const first = await measure({ floor: ["coldTurn", "runtime"], ours: ["coldTurn", "confined"] }, target, 15);
    return [
      [
        "A confined turn with one command, against an unconfined one",
        ms(later.floor),
        "",
        times(later.ours, later.floor),
        "1.25×",
      ],
      ["The same for a first turn, cold, with no command", ms(first.floor), "", times(first.ours, first.floor), ""],
    ];
  },

  async sdk() {
    await using target = await real();
    const first = await measure({ peer: ["coldTurn", "sdk"], ours: ["coldTurn", "drop-in"] }, target, 31);
    const later = await measure({ peer: ["laterTurns", "sdk"], ours: ["laterTurns", "drop-in"] }, target, 5);
    return [
      ["First turn, our sdk against the SDK", "", `${ms(first.peer)} (SDK)`, times(first.ours, first.peer), "1×"],
      ["Later turns, the same", "", `${ms(later.peer)} (SDK)`, times(later.ours, later.peer), "0.4×"],
    ];
  },

  async durable() {
    await using target = await real();
    const { floor, ours } = await measure(
      { floor: ["laterTurns", "bare"], ours: ["laterTurns", "durable"] },
      target,
      31,
    );
    return [["A durable message, bridge with file store", ms(floor), "", times(ours, floor), "1.25×"]];
  },

  async postgres() {
    await using target = await real();
    await using database = await cluster();
    const { floor, file, ours } = await measure(
      { floor: ["laterTurns", "bare"], file: ["laterTurns", "durable"], ours: ["laterTurns", "postgres"] },
      { ...target, databaseUrl: database.url },
      31,
    );
    return [
      ["A durable message on PostgreSQL", ms(floor), "", times(ours, floor), "1.4×"],
      ["The same on the file store", ms(floor), "", times(file, floor), "1.25×"],
    ];
  },

  async failover() {
    await using database = await cluster();
    const lease = { value: 5000 };
    const samples: number[] = [];
    while (samples.length < 3) samples.push(await failoverMs(database.url, lease.value));
    const slowest = plus({ value: Math.max(...samples) }, lease);
    return [["From a host's death to the next answer, against the lease", ms(lease), "", slowest, "+3000 ms"]];
  },

  async hosts() {
    await using target = await standIn();
    await using database = await cluster(COUNT_STATEMENTS);
    const rows: Row[] = [];
    for (const hosts of [1, 2, 4]) {
      const { perSecond, statements } = await throughput(target, database.url, hosts);
      const ours = `${perSecond.toFixed(0)} a second, ${statements.toFixed(1)} statements each`;
      rows.push([`Messages through ${hosts} ${hosts === 1 ? "host" : "hosts"}, stand-in`, "", "", ours, ""]);
    }
    return rows;
  },

  async claim() {
    await using target = await standIn();
    await using database = await cluster();
    const [few, many] = (await claimMs(target, database.url, [1000, 1_000_000])) as [Figure, Figure];
    return [["A claim among 1,000,000 idle conversations, against 1,000", ms(few), "", times(many, few), "The same"]];
  },

  async heap() {
    await using target = await standIn();
    const { one, many } = await measure(
      { one: ["heapGrowth", "durable"], many: ["heapGrowthOverThreads", "durable"] },
      target,
      1,
    );
    return [
      ["Heap growth over 2,000 durable messages", "", "", mib(one), "Flat"],
      ["The same, each in a new conversation", "", "", mib(many), "Flat"],
    ];
  },

  async hundred() {
    await using target = await real();
    const { floor, ours, bridge } = await measure(
      { floor: ["hundredAtOnce", "bare"], ours: ["hundredAtOnce", "runtime"], bridge: ["hundredAtOnce", "bridge"] },
      target,
      3,
    );
    return [
      ["100 conversations at once", ms(floor), "", times(ours, floor), "1.25×"],
      ["The same, bridge with file store", ms(floor), "", times(bridge, floor), "1.25×"],
    ];
  },

  async frames() {
    await using target = await standIn();
    const rows: Row[] = [];
    for (const [work, run] of [
      ["One 8 MB frame", "frame8"],
      ["One 80 MB frame", "frame80"],
    ] as const) {
      const { floor, provider, ours } = await measure(
        { floor: [run, "bare"], provider: [run, "provider"], ours: [run, "runtime"] },
        target,
        7,
      );
      rows.push([work, ms(floor), best({ provider }, floor), times(ours, floor), "Linear, no slower than the peer"]);
    }
    return rows;
  },

  async long() {
    await using target = await standIn();
    const { early, late } = await measure(
      { early: ["message10", "bridge"], late: ["message1000", "bridge"] },
      target,
      7,
    );
    const { heap } = await measure({ heap: ["heapGrowth", "bridge"] }, target, 1);
    return [
      ["1,000th message against the 10th, bridge", ms(early), "", times(late, early), "The same"],
      ["Heap growth over 2,000 turns, bridge", "", "", mib(heap), "Flat"],
    ];
  },

  async hook() {
    await using target = await real();
    const { floor, plain, hooked } = await measure(
      { floor: ["runtimeStart", "bare"], plain: ["toolCall", "bridge"], hooked: ["toolCall", "hooked"] },
      target,
      5,
    );
    return [
      [
        "A hook's cost per call, against a start of Node",
        ms(floor),
        "",
        times({ value: hooked.value - plain.value }, floor),
        "0.3×",
      ],
    ];
  },

  async list() {
    await using small = await withThreads(1000);
    const { floor, index, ours } = await measure(
      { floor: ["list1000", "pager"], index: ["list1000", "index-pager"], ours: ["list1000", "supervisor"] },
      small,
      5,
    );
    await using large = await withThreads(10_000);
    const { many } = await measure({ many: ["list10000", "supervisor"] }, large, 3);
    return [
      ["List 1,000 threads", ms(floor), "", times(ours, floor), "1.2×"],
      ["The same, against paging the index alone", ms(index), "", times(ours, index), ""],
      ["List 10,000 threads, against our 1,000", ms(ours), "", times(many, ours), "Linear"],
    ];
  },
};
