// Two schemas that differ in every way. The baselines in test/stores accept these differences, so leave them as they are.
import { boolean, bundle, nullable, object, oneOf, ref, string, values, variant } from "./bundle.fixture.js";

const FIELDS = {
  value: [values("a", "b"), values("a", "c")],
  opened: [values("a"), string],
  variant: [oneOf(variant("a"), variant("b", { x: string })), oneOf(variant("a"), variant("c", { y: string }))],
  fields: [
    object({ gone: string, eased: string }, { left: string, needed: string }),
    object({ come: string, needed: string }, { joined: string, eased: string }),
  ],
  type: [string, boolean],
  narrowed: [nullable(string), string],
  loosened: [string, nullable(string)],
  limits: [
    { ...string, minLength: 1, maxLength: 5, pattern: "a" },
    { ...string, minLength: 2, maxLength: 6, pattern: "b" },
  ],
  closed: [object({ x: string }), { ...object({ x: string }), additionalProperties: false }],
  open: [{ ...object({ x: string }), additionalProperties: false }, object({ x: string })],
  told: [
    { ...string, default: "a", description: "One" },
    { ...string, default: "b", description: "Other" },
  ],
  renamed: [ref("Before"), ref("After")],
};

const side = (at, definitions, methods) => {
  const Sent = object(Object.fromEntries(Object.entries(FIELDS).map(([name, pair]) => [name, pair[at]])));
  return bundle({ Sent, AskParams: object(), ...definitions }, methods);
};

export const EVERY_KIND = {
  from: side(0, { Before: string, AskResponse: object() }, { requests: { gone: "GoParams", ask: "AskParams" } }),
  to: side(
    1,
    { After: string },
    { requests: { ask: "AskParams" }, serverRequests: { come: "GoParams" }, notifications: { told: "GoParams" } },
  ),
};
