// Run with `npm test -- --mode sdk-matrix`.
import { expect, test } from "vitest";
import { CONFIGS, compareGrants, HOMES, OPTIONS, PLACES } from "./grants.fixture.js";

const [homes, places, configs, options] = [HOMES, PLACES, CONFIGS, OPTIONS].map(Object.keys);

// Every home, config and set of options together. The places take turns, which would otherwise make some 900 worlds.
const choices = homes.flatMap((home, h) =>
  configs.flatMap((config, c) =>
    options.map((option, o) => ({ home, config, options: option, place: places[(h + 2 * c + 3 * o) % places.length] })),
  ),
);

test("each place meets each home, config and set of options", () => {
  const pairs = choices.flatMap(({ place, ...others }) => Object.entries(others).map((other) => `${place} ${other}`));
  expect(new Set(pairs).size).toBe(places.length * (homes.length + configs.length + options.length));
});

test.each(choices)("%j", async (choice) => {
  await compareGrants(choice);
});
