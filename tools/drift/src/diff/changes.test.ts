import { checkDrift } from "@codex-harness/drift";
import { describe, expect, test } from "vitest";
import {
  boolean,
  bundle,
  list,
  nullable,
  object,
  oneOf,
  ref,
  saved,
  string,
  values,
  variant,
} from "../bundle.fixture.js";

const compare = (from, to, options) => checkDrift({ from: saved(from), to: saved(to), ...options });
const verdicts = ({ changes }) =>
  [...new Set(changes.map(({ severity, kind }) => `${severity} ${kind}`))].sort().join(", ");

const id = { id: string };
const integer = { type: "integer" };
const text = variant("text", { text: string });
const map = (entry) => ({ type: "object", additionalProperties: entry });
const shared = {
  Path: string,
  LegacyPath: string,
  Key: values("a", "b"),
  SearchKey: values("b", "a"),
  Items: object({ items: list(string), ok: boolean }),
};

// Each row: the old schema, the new one, then the verdict when the client sends it and when it reads it.
const CASES = {
  "an optional field is removed, as isPinned was": [
    object(id, { isPinned: boolean }),
    object(id),
    "breaking optional-field-removed",
    "breaking optional-field-removed",
  ],
  "a required field is removed": [
    object({ ...id, a: string }),
    object(id),
    "breaking required-field-removed",
    "breaking required-field-removed",
  ],
  "an optional field is added": [
    object(),
    object({}, { constructor: string }),
    "additive optional-field-added",
    "additive optional-field-added",
  ],
  "a required field is added, as isBlocking was": [
    object(id),
    object({ ...id, isBlocking: boolean }),
    "breaking required-field-added",
    "additive required-field-added",
  ],
  "a variant's field becomes required, as call_id does in a downgrade": [
    oneOf(text, variant("output", {}, { call_id: string })),
    oneOf(text, variant("output", { call_id: string })),
    "breaking became-required",
    "additive became-required",
  ],
  "an enum gains a value, as PlanType did": [
    values("free"),
    values("free", "ent26"),
    "additive enum-value-added",
    "widened enum-value-added",
  ],
  "an enum beside objects gains a value, as CodexErrorInfo did": [
    oneOf(values("other"), object({ http: string })),
    oneOf(values("other", "rateLimitExceeded"), object({ http: string })),
    "additive enum-value-added",
    "widened enum-value-added",
  ],
  "an enum loses a value": [
    values("inline", "detached"),
    values("inline"),
    "breaking enum-value-removed",
    "additive enum-value-removed",
  ],
  "an enum becomes any string": [values("a", "b"), string, "additive enum-opened", "widened enum-opened"],
  "a string becomes an enum": [string, values("a", "b"), "breaking type-narrowed", "additive type-narrowed"],
  "a union gains a variant, as ThreadItem did": [
    oneOf(text),
    oneOf(variant("functionCallOutput", { text: string }), text),
    "additive union-variant-added",
    "widened union-variant-added",
  ],
  "a union gains a variant that is named by its one key": [
    oneOf(values("a"), object({ b: string })),
    oneOf(values("a"), object({ b: string }), object({ c: string })),
    "additive union-variant-added",
    "widened union-variant-added",
  ],
  "a union loses a variant": [
    oneOf(text, variant("image")),
    oneOf(text),
    "breaking union-variant-removed",
    "additive union-variant-removed",
  ],
  "a field moves into a sibling anyOf, as the url of UserInput did": [
    oneOf(text, variant("image", { url: string })),
    oneOf(text, { ...variant("image"), anyOf: [object({ url: string }), object({ fileId: string })] }),
    "additive union-variant-added",
    "additive required-field-added, breaking became-optional",
  ],
  "an object becomes a union, as DynamicToolCallResponse did": [
    shared.Items,
    {
      anyOf: [ref("Items"), object({ error: string, ok: { const: false } })],
      oneOf: [{ required: ["items"], title: "A" }, { required: ["error"] }],
    },
    "additive type-loosened",
    "additive required-field-added, additive type-narrowed, breaking became-optional",
  ],
  "an object with an enum becomes a tagged union": [
    object({ type: values("a", "b"), ...id }),
    oneOf(variant("b", id), variant("a", id)),
    "",
    "",
  ],
  "fields move out of the branches": [
    oneOf(variant("a", id), variant("b", id)),
    { ...object(id), ...oneOf(variant("a"), variant("b")) },
    "",
    "",
  ],
  "an enum is renamed, as ThreadSortKey was": [
    object({}, { sortKey: nullable(ref("Key")) }),
    object({}, { sortKey: nullable(ref("SearchKey")) }),
    "cosmetic definition-renamed",
    "cosmetic definition-renamed",
  ],
  "a string is renamed, as AbsolutePathBuf was": [
    oneOf(text, variant("read", { path: ref("Path") })),
    oneOf(text, variant("read", { path: ref("LegacyPath") })),
    "cosmetic definition-renamed",
    "cosmetic definition-renamed",
  ],
  "a field's description changes": [
    object({ id: { ...string, description: "A" } }),
    object({ id: { ...string, description: "B" } }),
    "cosmetic description-changed",
    "cosmetic description-changed",
  ],
  "a definition's description changes": [
    values("a"),
    { ...values("a"), description: "B" },
    "cosmetic description-changed",
    "cosmetic description-changed",
  ],
  "keys and branches change places": [
    oneOf(text, variant("a", { b: string, c: string })),
    oneOf(variant("a", { c: string, b: string }), text),
    "",
    "",
  ],
  "null is spelt another way": [{ type: ["string", "null"] }, nullable(string), "", ""],
  "a type changes": [list(string), list(integer), "breaking type-changed", "breaking type-changed"],
  "a map's entries change": [map(string), map(boolean), "breaking type-changed", "breaking type-changed"],
  "a value may now be null": [string, nullable(string), "additive type-loosened", "breaking type-loosened"],
  "an integer may now be any number": [integer, { type: "number" }, "additive type-loosened", "breaking type-loosened"],
  "any value becomes a string": [true, string, "breaking type-narrowed", "additive type-narrowed"],
  "a minimum rises": [
    { ...integer, minimum: 0 },
    { ...integer, minimum: 1 },
    "breaking limit-tightened",
    "additive limit-tightened",
  ],
  "a keyword that has no rule changes": [
    { ...string, pattern: "a" },
    { ...string, pattern: "b" },
    "breaking limit-changed",
    "widened limit-changed",
  ],
  "an object is closed": [
    object(id),
    { ...object(id), additionalProperties: false },
    "breaking object-closed",
    "additive object-closed",
  ],
  "a default changes": [
    { ...boolean, default: true },
    { ...boolean, default: false },
    "additive default-changed",
    "additive default-changed",
  ],
};

test.each(Object.entries(CASES))("%s", async (_, [old, next, sent, read]) => {
  const verdict = async (name) =>
    verdicts(await compare(bundle({ ...shared, [name]: old }), bundle({ ...shared, [name]: next })));
  expect({ sent: await verdict("Sent"), read: await verdict("Read") }).toEqual({ sent, read });
});

test("a change in a recursive definition is found once, with its paths and every method that reaches it", async () => {
  const tree = (fields) => {
    const definitions = {
      Read: object({ children: list(ref("Read")), loop: ref("Loop") }, fields),
      Loop: oneOf(ref("Loop"), string),
      Told: object({ tree: ref("Read") }),
    };
    return bundle(definitions, { notifications: { told: "Told" } });
  };
  const { changes } = await compare(tree({ name: string }), tree({}), { methods: ["told"] });
  expect(changes).toEqual([
    {
      severity: "breaking",
      kind: "optional-field-removed",
      direction: "server-sent",
      path: "Read.name",
      jsonPath: "$.params.tree.name",
      message: "optional field removed",
      methods: ["told", "go"],
      marked: ["told"],
    },
  ]);
});

describe("methods", () => {
  const ask = { AskParams: object(), AskResponse: object() };

  test("one that is removed breaks, and takes its definitions along", async () => {
    const report = await compare(bundle(ask, { requests: { ask: "AskParams" } }), bundle());
    expect(verdicts(report)).toBe("breaking method-removed, cosmetic definition-removed");
  });

  test.each([
    ["requests", "additive method-added"],
    ["notifications", "additive method-added"],
    ["serverRequests", "widened server-request-added"],
  ])("one more of the %s", async (kind, verdict) => {
    expect(verdicts(await compare(bundle(), bundle(ask, { [kind]: { ask: "AskParams" } })))).toBe(verdict);
  });

  test("the client reads the params of a server request and sends its result", async () => {
    const asking = (fields) =>
      bundle({ AskParams: object(fields), AskResponse: object(fields) }, { serverRequests: { ask: "AskParams" } });
    expect((await compare(asking({}), asking(id))).changes).toMatchObject([
      { severity: "breaking", direction: "client-sent", jsonPath: "$.result.id" },
      { severity: "additive", direction: "server-sent", jsonPath: "$.params.id" },
    ]);
  });

  test("harmful changes in marked methods come first", async () => {
    const side = (Sent, AskResponse) => bundle({ ...ask, Sent, AskResponse }, { requests: { ask: "AskParams" } });
    const [from, to] = [side(string, values("a")), side(boolean, values("a", "b"))];
    const order = async (methods) => (await compare(from, to, { methods })).changes.map((change) => change.path);
    expect([await order(["ask"]), await order(["go"])]).toEqual([
      ["AskResponse", "Sent"],
      ["Sent", "AskResponse"],
    ]);
  });

  test("a response that cannot be matched by name is still compared, and the report says so", async () => {
    const side = (definitions) => bundle({ AskParams: object(), ...definitions }, { requests: { ask: "AskParams" } });
    const notes = [expect.stringContaining("No response type is known for ask")];
    const [known, odd] = [side({ AskResponse: object(id) }), side({ OddResponse: object(id) })];
    expect(await compare(odd, side({ OddResponse: object() }))).toMatchObject({
      notes,
      changes: [{ severity: "breaking", path: "OddResponse.id", methods: ["ask"] }],
    });
    expect(await compare(known, odd)).toMatchObject({ notes, counts: { breaking: 0 } });
    expect(verdicts(await compare(known, side({})))).toContain("breaking result-unknown");
  });
});
