import type { JsonSchema } from "./json-schema.js";

export interface Definition {
  section: string;
  name: string;
  schema: JsonSchema;
}

export function childPath(path: string, key: string): string {
  return `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

export function keyOf(segment: string): string {
  return segment.replaceAll("~1", "/").replaceAll("~0", "~");
}

/** What a reference into the root's `$defs` or `definitions` names. */
export function definitionOf(reference: unknown, root: JsonSchema): Definition | undefined {
  const [, section, segment] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(String(reference)) ?? [];
  if (!section || !segment) return undefined;
  const all = (root[section] ?? {}) as Record<string, JsonSchema>;
  // A reference should be percent-encoded, but Zod's are not.
  const name = [percentDecoded(segment), segment].map(keyOf).find((one) => Object.hasOwn(all, one));
  return name === undefined ? undefined : { section, name, schema: all[name] as JsonSchema };
}

/** Puts the definition in the place of a root that refers to it, as a Zod root with an `id` does. */
export function inlineRoot(root: JsonSchema, seen: Set<unknown> = new Set()): JsonSchema {
  const { $ref, ...rest } = root;
  const target = definitionOf($ref, root);
  if (!target?.schema || seen.has($ref) || "properties" in rest || "required" in rest) return root;
  const { $id, id, $anchor, ...definition } = target.schema;
  const inlined: Record<string, unknown> = { ...definition, ...rest };
  const others = Object.entries(root[target.section] as JsonSchema).filter(([name]) => name !== target.name);
  // The definition stays only if something else refers to it, or to a part of it.
  if (JSON.stringify(inlined).includes(JSON.stringify($ref).slice(0, -1))) return inlineRoot(inlined, seen.add($ref));
  if (others.length > 0) inlined[target.section] = Object.fromEntries(others);
  else delete inlined[target.section];
  return inlineRoot(inlined, seen.add($ref));
}

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
