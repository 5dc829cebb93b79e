import { methodsOf, normalize } from "@codex-harness/drift/schema";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bundle, list, nullable, object, oneOf, ref, values, variant } from "../bundle.fixture.js";
import { diffProtocols } from "./changes.js";

const NAMES = ["Sent", "Read", "Def0", "Def1", "Def2"];
const word = fc.constantFrom("a", "b", "c", "constructor");
const few = (item) => fc.array(item, { minLength: 1, maxLength: 3 });

const { schema } = fc.letrec((tie) => {
  const fields = fc.dictionary(word, tie("schema"), { maxKeys: 2 });
  return {
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("string", "integer", "number", "null", ["string", "null"]).map((type) => ({ type })),
      fc.constant({}),
      fc.constantFrom(...NAMES).map(ref),
      few(word).map((all) => values(...all)),
      tie("schema").map(list),
      tie("schema").map(nullable),
      tie("schema").map((additionalProperties) => ({ type: "object", additionalProperties })),
      fc.tuple(fields, fields).map((parts) => object(...parts)),
      fc.tuple(word, fields).map((parts) => variant(...parts)),
      few(tie("schema")).map((branches) => oneOf(...branches)),
    ),
  };
});
const bundles = fc
  .record(Object.fromEntries(NAMES.map((name) => [name, schema])))
  .map((all) => JSON.stringify(bundle(all)));
const RUNS = { seed: 146, numRuns: 500 };

function changesOf(...texts) {
  const [from, to] = texts.map((text) => {
    const definitions = normalize(JSON.parse(text));
    return { definitions, methods: methodsOf(definitions, {}) };
  });
  return diffProtocols(from, to, new Set()).changes;
}

test("a schema does not differ from itself", () => {
  fc.assert(
    fc.property(bundles, (text) => void expect(changesOf(text, text)).toEqual([])),
    RUNS,
  );
});

test("renaming every definition is only cosmetic", () => {
  const property = fc.property(bundles, (text) => {
    const changes = changesOf(text, text.replace(/Sent|Read|Def|Go/g, "New$&"));
    expect(changes.filter((change) => change.severity !== "cosmetic")).toEqual([]);
  });
  fc.assert(property, RUNS);
});

test("any two schemas can be compared", () => {
  fc.assert(
    fc.property(bundles, bundles, (from, to) => void expect(changesOf(from, to)).toBeInstanceOf(Array)),
    RUNS,
  );
});
