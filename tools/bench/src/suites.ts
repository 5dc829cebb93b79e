import { spawnSync } from "node:child_process";
import type { Target } from "./clients/client.js";
import { cluster } from "./fleet/cluster.js";
import { failoverMs } from "./fleet/failover.js";
import { COUNT_STATEMENTS, throughput } from "./fleet/throughput.js";
import { measure, sideBySide } from "./measure.js";
import { releaseCheckout } from "./release.js";
import { COMMAND_PROMPT } from "./script.js";
import { bytesFor, PILES } from "./store/growth.js";
import { claimMs, startMs, storeWithIdle } from "./store/idle.js";
import { bytesSentAgain } from "./store/restart.js";
import { real, standIn, withThreads } from "./targets.js";
import { medianOf } from "./timing.js";

export type Row = [work: string, floor: string, peer: string, ours: string, target: string];

const ms = (value: number): string => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
const mib = (value: number): string => `${value.toFixed(value < 10 ? 2 : 0)} MiB`;
const times = (value: number, floor: number): string => `${(value / floor).toFixed(2)}×`;

function best(peers: Record<string, number>, floor: number): string {
  const [name, value] = Object.entries(peers).sort(([, a], [, b]) => a - b)[0] as [string, number];
  return `${times(value, floor)} (${name})`;
}

const against = (work: string, floor: number, ours: number, target = "", peers?: Record<string, number>): Row => [
  work,
  ms(floor),
  peers ? best(peers, floor) : "",
  times(ours, floor),
  target,
];

export const SUITES: Record<string, () => Promise<Row[]>> = {
  async deltas() {
    await using target = await standIn();
    const { floor, ours, peak } = await measure({ floor: ["deltas", "bare"], ours: ["deltas", "runtime"] }, target, 5);
    const peer = await measure({ provider: ["deltas", "provider"] }, target, 1);
    return [
      against("200,000 deltas, time", floor, ours, "1.5×", { provider: peer.provider }),
      ["The same, peak memory", mib(peak.floor), best(peer.peak, peak.floor), times(peak.ours, peak.floor), "1.2×"],
    ];
  },

  async frames() {
    await using target = await standIn();
    const rows: Row[] = [];
    for (const [work, run, rounds] of [
      ["One 8 MB frame", "frame8", 3],
      ["One 80 MB frame", "frame80", 1],
    ] as const) {
      const { floor, provider, ours } = await measure(
        { floor: [run, "bare"], provider: [run, "provider"], ours: [run, "runtime"] },
        target,
        rounds,
      );
      rows.push(against(work, floor, ours, "Linear, no slower than the peer", { provider }));
    }
    return rows;
  },

  async first() {
    await using target = await real();
    const { floor, SDK, ours, pooled } = await measure(
      {
        floor: ["coldTurn", "bare"],
        SDK: ["coldTurn", "sdk"],
        ours: ["coldTurn", "runtime"],
        pooled: ["prestartedTurn", "pool"],
      },
      target,
      5,
    );
    return [
      against("First turn, cold", floor, ours, "", { SDK }),
      against("First turn, pre-started pool", floor, pooled),
    ];
  },

  async messages() {
    await using target = await real();
    await using database = await cluster();
    const { floor, provider, ours, file, postgres } = await sideBySide(
      {
        floor: ["bare"],
        provider: ["provider"],
        ours: ["runtime"],
        file: ["bridge"],
        postgres: ["bridge", { databaseUrl: database.url }],
      },
      target,
      41,
    );
    return [
      against("Later turns", floor, ours, "1.1×", { provider }),
      against("A message on SQLite", floor, file, "1.25×"),
      against("A message on PostgreSQL", floor, postgres, "1.5×"),
    ];
  },

  async sdk() {
    await using target = await real();
    const { peer, ours } = await measure({ peer: ["laterTurns", "sdk"], ours: ["laterTurns", "drop-in"] }, target, 1);
    const cold = await measure({ peer: ["coldTurn", "sdk"], ours: ["coldTurn", "drop-in"] }, target, 5);
    return [
      ["First turn, our sdk against the SDK", "", `${ms(cold.peer)} (SDK)`, times(cold.ours, cold.peer), ""],
      ["Later turns, the same", "", `${ms(peer)} (SDK)`, times(ours, peer), "0.4×"],
    ];
  },

  async commands() {
    await using target = await real();
    const { floor, confined, guarded } = await sideBySide(
      { floor: ["runtime"], confined: ["confined"], guarded: ["guarded"] },
      target,
      21,
      COMMAND_PROMPT,
    );
    const node = await medianOf(7, () => spawnSync(process.execPath, ["-e", ""]));
    return [
      against("A confined turn with one command, against an unconfined one", floor, confined, "1.25×"),
      against("A guard's cost for that command, against a start of Node", node, guarded - confined, "0.3×"),
    ];
  },

  async cpu() {
    await using target = await standIn();
    await using database = await cluster();
    const rows: Row[] = [];
    for (const [store, databaseUrl, rounds] of [
      ["SQLite", undefined, 3],
      ["PostgreSQL", database.url, 1],
    ] as const) {
      const { release, ours } = await measure(
        { release: ["cpuPerMessage", "bridge", { checkout: releaseCheckout() }], ours: ["cpuPerMessage", "bridge"] },
        { ...target, databaseUrl },
        rounds,
      );
      rows.push(against(`The host's CPU time for a message on ${store}, against 0.1.0`, release, ours, "0.5×"));
    }
    return rows;
  },

  async bytes() {
    await using target = await standIn();
    const rows: Row[] = [];
    for (const [name, pile] of Object.entries(PILES)) {
      const [few, many] = [await bytesFor(pile, 20, target), await bytesFor(pile, 200, target)];
      rows.push([`Bytes written for 200 ${name}, against 20`, mib(few / 2 ** 20), "", times(many, few), "15×"]);
    }
    return [...rows, ["Bytes sent to the model again after a restart", "", "", `${await bytesSentAgain()}`, "0"]];
  },

  async idle() {
    await using target = await standIn();
    await using database = await cluster();
    const stores: Record<string, Target> = { SQLite: target, PostgreSQL: { ...target, databaseUrl: database.url } };
    const rows: Row[] = [];
    for (const [store, on] of Object.entries(stores)) {
      const [few, many] = [await storeWithIdle(1000, on), await storeWithIdle(200_000, on)];
      const among = `on ${store} among 200,000 idle conversations, against 1,000`;
      rows.push(against(`A start ${among}`, await startMs(few, on), await startMs(many, on), "The same"));
      rows.push(against(`A claim ${among}`, await claimMs(few), await claimMs(many), "The same"));
    }
    return rows;
  },

  async long() {
    await using target = await standIn();
    const { slowdown, one, many } = await measure(
      { slowdown: ["slowdown", "bridge"], one: ["heapGrowth", "bridge"], many: ["heapGrowthOverThreads", "bridge"] },
      target,
      1,
    );
    return [
      ["The 1,000th message against the 10th", "", "", times(slowdown, 1), "The same"],
      ["Heap growth over 1,000 messages", "", "", mib(one), "Flat"],
      ["The same, each in a new conversation", "", "", mib(many), "Flat"],
    ];
  },

  async crowd() {
    await using target = await real();
    const { floor, ours } = await measure(
      { floor: ["fiftyAtOnce", "bare"], ours: ["fiftyAtOnce", "bridge"] },
      target,
      1,
    );
    return [against("50 conversations at once, on SQLite", floor, ours, "1.25×")];
  },

  async fleet() {
    await using target = await standIn();
    await using database = await cluster(COUNT_STATEMENTS);
    const leaseMs = 2000;
    const beyond = `+${ms((await failoverMs(database.url, leaseMs)) - leaseMs)}`;
    const rows: Row[] = [
      ["From a host's death to its turn's answer, against the lease", ms(leaseMs), "", beyond, "+3000 ms"],
    ];
    for (const hosts of [1, 2]) {
      const { perSecond, statements } = await throughput(target, database.url, hosts);
      const ours = `${perSecond.toFixed(0)} a second, ${statements.toFixed(1)} statements each`;
      rows.push([`Messages through ${hosts} ${hosts === 1 ? "host" : "hosts"}, stand-in`, "", "", ours, ""]);
    }
    return rows;
  },

  async list() {
    await using small = await withThreads(1000);
    const { floor, ours } = await measure({ floor: ["list1000", "pager"], ours: ["list1000", "supervisor"] }, small, 1);
    await using large = await withThreads(5000);
    const { many } = await measure({ many: ["list5000", "supervisor"] }, large, 1);
    return [
      against("List 1,000 threads, against paging the index alone", floor, ours),
      against("List 5,000 threads, against our 1,000", ours, many, "Linear"),
    ];
  },
};
