import { isDeepStrictEqual } from "node:util";
import type { Schema } from "../schema/normalize.js";
import type { ChangeKind, Finding } from "./rules.js";
import type { Place } from "./shapes.js";

const STRUCTURE = ["type", "enum", "properties", "required", "additionalProperties", "items"];
const WORDING = ["description", "deprecated", "examples", "$comment", "readOnly", "writeOnly"];
const NO_LIMIT = new Set([...STRUCTURE, ...WORDING, "default"]);

const show = (value: unknown): string => JSON.stringify(value) ?? "none";

/** Differences in what a schema says about its values, as opposed to which values it allows. */
export function compareAnnotations({ schema: old, path }: Place, next: Schema): Finding[] {
  const findings: Finding[] = [];
  if (WORDING.some((keyword) => !isDeepStrictEqual(old[keyword], next[keyword]))) {
    findings.push({ kind: "description-changed", path, message: "description changed" });
  }
  // A field with no default is read as null.
  if (!isDeepStrictEqual(old.default ?? null, next.default ?? null)) {
    findings.push({
      kind: "default-changed",
      path,
      subject: show(next.default),
      message: `default was ${show(old.default)}, is ${show(next.default)}`,
    });
  }
  return findings;
}

/** Any keyword that is not known here counts as a limit, so that a new one is never passed over. */
export function compareLimits({ schema: old, path }: Place, next: Schema): Finding[] {
  return Object.keys({ ...old, ...next })
    .filter((keyword) => !NO_LIMIT.has(keyword) && !isDeepStrictEqual(old[keyword], next[keyword]))
    .map((keyword) => ({
      kind: limitKind(keyword, old[keyword], next[keyword]),
      path,
      subject: `${keyword}=${show(next[keyword])}`,
      message: `${keyword} was ${show(old[keyword])}, is ${show(next[keyword])}`,
    }));
}

function limitKind(keyword: string, old: unknown, next: unknown): ChangeKind {
  if (old === undefined) return "limit-tightened";
  if (next === undefined) return "limit-loosened";
  const bound = /^(?:exclusive)?(min|max)/i.exec(keyword)?.[1]?.toLowerCase();
  if (!bound || typeof old !== "number" || typeof next !== "number") return "limit-changed";
  return next > old === (bound === "min") ? "limit-tightened" : "limit-loosened";
}
