import { onTestFinished } from "vitest";
import { collect } from "../support.js";
import { Probe } from "../../packages/bridge/src/store/conformance/probe.js";

export { commit, done, tokensIn } from "../../packages/bridge/src/store/conformance/probe.js";

/** A host that does nothing by itself, and leaves when the test ends. */
export async function joined(store) {
  const probe = await Probe.join(store);
  onTestFinished(() => probe.leave());
  return probe;
}

/** The start of a program that has a `store` in this folder, its `member`, and that one's `listener`. */
export const JOINED = (root) => `
  const { fileStore } = await import("@codex-harness/bridge");
  const store = fileStore(${JSON.stringify(root)});
  const listener = { onWork() {}, onCommand() {}, onPeers() {}, onError() {} };
  const member = await store.join(listener);`;

/** All of a conversation. `values` gives those of its records of one kind. */
export async function whole(store, id) {
  const adoption = await store.export(id);
  const records = await collect(adoption.records);
  const ofKind = (kind) => records.filter((record) => record.kind === kind);
  return { ...adoption, records, ofKind, values: (kind) => ofKind(kind).map(({ value }) => value) };
}
