// What makes two sets of tools the same to a thread.

import { fingerprint } from "@codex-harness/internal";
import type { DynamicToolSpec } from "@codex-harness/protocol";

const PREFIX = "v2:";
const ANNOTATIONS = ["description", "title", "examples", "$comment"];
/** Keywords whose value is data, and keywords whose keys are names. In neither is "title" an annotation. */
const DATA = ["const", "enum", "default", "dependentRequired"];
const MAPS = ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];

/** The bridge's own tools in the first release. Stored fingerprints cover this text, so it never changes. */
const FIRST_RELEASE: Record<string, object> = {
  heartbeat_respond: {
    description: "Ends a heartbeat: stay silent, or notify the user with a text. Only for heartbeat turns.",
    inputSchema: {
      type: "object",
      properties: { notify: { type: "boolean" }, text: { type: "string", description: "What to tell the user" } },
      required: ["notify"],
    },
  },
  message: {
    description: "Sends a message to the user. It is the only way to reach them: they do not see your final answer.",
    inputSchema: {
      type: "object",
      properties: { action: { type: "string", enum: ["send"] }, text: { type: "string", minLength: 1 } },
      required: ["action", "text"],
    },
  },
};

/** Covers names and schemas, in any order and wording. The tools in `builtIn` count by name, so that they can grow. */
export function toolsFingerprint(specs: DynamicToolSpec[], builtIn: string[]): string {
  const entries = specs.flatMap((spec) =>
    (spec.type === "namespace" ? spec.tools : [spec]).map(({ name, inputSchema }) => [
      `${spec.name}.${name}`,
      builtIn.includes(name) ? null : withoutWording(inputSchema),
    ]),
  );
  return PREFIX + fingerprint(Object.fromEntries(entries));
}

export const isFromFirstRelease = (stored: string): boolean => !stored.startsWith(PREFIX);

/** What the first release stored for these tools: a fingerprint of all that Codex was told. */
export function firstReleaseFingerprint(specs: DynamicToolSpec[], builtIn: string[]): string {
  const asReleased = (one: { name: string }): object =>
    builtIn.includes(one.name) ? { ...one, ...FIRST_RELEASE[one.name] } : one;
  return fingerprint(
    specs.map((spec) => (spec.type === "namespace" ? { ...spec, tools: spec.tools.map(asReleased) } : spec)),
  );
}

function withoutWording(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withoutWording);
  if (typeof schema !== "object" || schema === null) return schema;
  const keywords = Object.entries(schema).filter(([keyword]) => !ANNOTATIONS.includes(keyword));
  return Object.fromEntries(keywords.map(([keyword, value]) => [keyword, meaningOf(keyword, value)]));
}

function meaningOf(keyword: string, value: unknown): unknown {
  if (DATA.includes(keyword)) return value;
  if (keyword === "required" && Array.isArray(value)) return value.toSorted();
  if (!MAPS.includes(keyword)) return withoutWording(value);
  return Object.fromEntries(Object.entries(value ?? {}).map(([name, inner]) => [name, withoutWording(inner)]));
}
