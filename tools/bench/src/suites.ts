import { measure } from "./measure.js";
import { real, standIn } from "./targets.js";

export type Row = [work: string, floor: string, peer: string, ours: string, target: string];

const ms = (value: number): string => `${value.toFixed(value < 100 ? 1 : 0)} ms`;
const times = (value: number, floor: number): string => `${(value / floor).toFixed(2)}×`;
const plus = (value: number, floor: number): string => `+${(value - floor).toFixed(0)} ms`;

export const SUITES: Record<string, () => Promise<Row[]>> = {
  async deltas() {
    await using target = await standIn();
    const { floor, ours } = await measure({ floor: ["deltas", "bare"], ours: ["deltas", "runtime"] }, target, 11);
    return [
      ["200,000 deltas, time", ms(floor.ms), "", times(ours.ms, floor.ms), "1.5×"],
      ["200,000 deltas, peak memory", `${floor.mib.toFixed(0)} MiB`, "", times(ours.mib, floor.mib), "1.3×"],
    ];
  },

  async ready() {
    await using target = await standIn();
    const { floor, ours } = await measure({ floor: ["ready", "bare"], ours: ["ready", "runtime"] }, target, 11);
    return [["Import to a started thread", ms(floor.ms), "", plus(ours.ms, floor.ms), "+50 ms"]];
  },

  async hook() {
    await using target = await real();
    const { floor, plain, hooked } = await measure(
      { floor: ["runtimeStart", "bare"], plain: ["toolCall", "bridge"], hooked: ["toolCall", "hooked"] },
      target,
      7,
    );
    return [
      [
        "What a hook adds to a call, against a start of Node",
        ms(floor.ms),
        "",
        times(hooked.ms - plain.ms, floor.ms),
        "1.5×",
      ],
    ];
  },
};
