import type { Store } from "./api/store.js";
import { CLAIMS } from "./store/conformance/claims.js";
import { CONTENTS } from "./store/conformance/contents.js";
import { Probe } from "./store/conformance/probe.js";

/** The checks that a `Store` must pass, for any test runner. `makeStore` gives a new, empty store each time. */
export function storeConformance(makeStore: () => Store | Promise<Store>): { name: string; run(): Promise<void> }[] {
  return Object.entries({ ...CONTENTS, ...CLAIMS }).map(([name, check]) => ({
    name,
    async run() {
      const store = await makeStore();
      const probe = await Probe.join(store);
      await check(probe, store).finally(() => probe.leave());
    },
  }));
}
