import type { Definitions, Schema } from "../schema/normalize.js";
import { compareAnnotations, compareLimits } from "./keywords.js";
import { type Contents, compareObjects } from "./objects.js";
import { type Direction, type Finding, SEVERITIES, severityOf } from "./rules.js";
import { type Place, type Shape, shapesOf, splitLike, tagsDiffer } from "./shapes.js";
import { type Alternatives, counterparts, roles, unmatched } from "./unions.js";

/** Something in the old schema set against something in the new. Pairs form a graph, with cycles where types recur. */
export interface Pair {
  findings: Finding[];
  /** A link leads to the best of its options. It has several where a union leaves open which shape became which. */
  links: { step: string; options: Pair[] }[];
  /** How bad the worst finding here or below is. 0 means that there is none. */
  harm: number;
  /** For a pair of shapes, the reader's. */
  read?: Shape;
  /** For a pair of places, what to report of each shape of the reader if nothing written turns out to fit it. */
  spare?: Map<Shape, Finding>;
}

/** Compares two schemas for the values that travel in one direction. */
export class Comparison {
  readonly #old: Definitions;
  readonly #next: Definitions;
  readonly #direction: Direction;
  readonly #known = new Map<Schema, Map<Schema, Pair>>();
  readonly #pairs: Pair[] = [];
  readonly #unexplored: (() => void)[] = [];

  constructor(old: Definitions, next: Definitions, direction: Direction) {
    this.#old = old;
    this.#next = next;
    this.#direction = direction;
  }

  /** Each two schemas are paired once, which is what ends a recursive definition. */
  pair(old: Place, next: Place): Pair {
    const known = this.#known.get(old.schema) ?? new Map<Schema, Pair>();
    this.#known.set(old.schema, known);
    const existing = known.get(next.schema);
    if (existing) return existing;
    const pair = this.#add({});
    known.set(next.schema, pair);
    this.#unexplored.push(() => this.#explore(pair, old, next));
    return pair;
  }

  /** Every finding that the best of these pairs leads to, with the shortest way there. */
  findings(options: Pair[]): Map<Finding, string> {
    this.#settle();
    const found = new Map<Finding, string>();
    const reached = new Map([[best(options), ""]]);
    for (const [pair, way] of reached) {
      const spare = new Map(pair.spare);
      for (const link of pair.links) {
        const chosen = best(link.options);
        if (chosen.read) spare.delete(chosen.read);
        if (!reached.has(chosen)) reached.set(chosen, way + link.step);
      }
      for (const finding of [...pair.findings, ...spare.values()]) found.set(finding, way + (finding.step ?? ""));
    }
    return found;
  }

  #add(parts: Partial<Pair>): Pair {
    const pair = { findings: [], links: [], harm: 0, ...parts };
    this.#pairs.push(pair);
    return pair;
  }

  #explore(pair: Pair, old: Place, next: Place): void {
    pair.findings.push(...compareAnnotations(old, next.schema));
    const [from, to] = [old.schema.$ref, next.schema.$ref];
    const [oldName, nextName] = [old, next].map(({ schema }) => soleReference(schema));
    if (oldName && nextName && oldName !== nextName) {
      pair.findings.push({ kind: "definition-renamed", path: old.path, message: `${oldName} is now ${nextName}` });
    }
    if (oldName && nextName) {
      const definition = { schema: this.#old[oldName] as Schema, path: oldName };
      pair.findings.push(...compareAnnotations(definition, this.#next[nextName] as Schema));
    }
    // A change within a definition is reported there, once, and not at each place that refers to it.
    const path = from && from === to ? from : old.path;
    const [before, after] = [shapesOf(this.#old, old), shapesOf(this.#next, next)];
    this.#match(pair, { path, old: splitLike(this.#old, before, after), next: splitLike(this.#next, after, before) });
  }

  #match(pair: Pair, alternatives: Alternatives): void {
    const { written, read } = roles(alternatives, this.#direction);
    const lost: Finding[] = [];
    for (const [index, shape] of written.entries()) {
      // Of options that are equally good the first wins, so the one in the same position goes first.
      const fitting = counterparts(shape, written, read);
      fitting.sort((a, b) => Number(b === read[index]) - Number(a === read[index]));
      const options = fitting.map((other) => this.#pairShapes(shape, other, alternatives));
      if (options.length > 0) pair.links.push({ step: "", options });
      else lost.push(unmatched(shape, alternatives));
    }
    pair.findings.push(...lost);
    // A finding about the whole type has said it all.
    if (lost.some(({ kind }) => kind.startsWith("type-") || kind === "enum-opened")) return;
    pair.spare = new Map(read.map((shape) => [shape, unmatched(shape, alternatives)]));
  }

  #pairShapes(written: Shape, read: Shape, alternatives: Alternatives): Pair {
    const sent = this.#direction === "client-sent";
    const [old, next] = sent ? [written, read] : [read, written];
    if (old.type !== next.type || old.value !== next.value) {
      return this.#add({ read, findings: [unmatched(read, alternatives)] });
    }
    const elsewhere = (name: string): boolean =>
      !sent && alternatives.next.some((other) => other.fields.has(name) && !tagsDiffer(other, next));
    const { findings, parts } = contentsOf(old, next, elsewhere);
    if (old.type !== "null") findings.push(...compareLimits(old, next.schema));
    if (old.union && next.union) findings.push(...compareAnnotations(old, next.schema));
    const links = parts.map(({ step, ...part }) => ({
      step,
      options: [this.pair({ schema: part.old, path: old.path + step }, { schema: part.next, path: next.path + step })],
    }));
    return this.#add({ read, findings, links });
  }

  /** Harm starts at none and only rises, so a cycle is harmless unless something on it is not. */
  #settle(): void {
    if (this.#unexplored.length === 0) return;
    for (const explore of this.#unexplored) explore();
    this.#unexplored.length = 0;
    const harmOf = ({ kind }: Finding): number =>
      SEVERITIES.length - SEVERITIES.indexOf(severityOf(kind, this.#direction));
    for (let rising = true; rising; ) {
      rising = false;
      for (const pair of this.#pairs.toReversed()) {
        const harm = Math.max(0, ...pair.findings.map(harmOf), ...pair.links.map((link) => best(link.options).harm));
        rising ||= harm > pair.harm;
        pair.harm = harm;
      }
    }
  }
}

function best(options: Pair[]): Pair {
  return options.reduce((a, b) => ((b.harm - a.harm || b.findings.length - a.findings.length) < 0 ? b : a));
}

function contentsOf(old: Shape, next: Shape, elsewhere: (name: string) => boolean): Contents {
  if (old.type === "object") return compareObjects(old, next, elsewhere);
  const items = { step: "[*]", old: old.schema.items ?? {}, next: next.schema.items ?? {} };
  return { findings: [], parts: old.type === "array" ? [items] : [] };
}

/** The definition that a schema stands for, nullable or not. */
function soleReference(schema: Schema): string | undefined {
  const branches = schema.anyOf?.filter((branch) => branch.type !== "null") ?? [schema];
  return branches.length === 1 ? branches[0]?.$ref : undefined;
}
