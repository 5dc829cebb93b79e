import { type Definitions, type Method, referencesOf } from "@codex-harness/drift/schema";

const MAX_CANDIDATES = 3;

/** The words of a method or a type, in the singular. */
function wordsOf(name: string): Set<string> {
  const words = name.replace(/(Params|Response)$/, "").match(/[A-Z]?[a-z\d]+|[A-Z]+(?![a-z])/g) ?? [];
  return new Set(words.map((word) => word.toLowerCase().replace(/s$/, "")));
}

/** From 0 to 1: the part of their words that a method and a type have in common. */
function likeness(method: Method, type: string): number {
  const [own, other] = [wordsOf(`${method.name} ${method.params?.replace(/Params$/, "") ?? ""}`), wordsOf(type)];
  return [...own].filter((word) => other.has(word)).length / new Set([...own, ...other]).size;
}

/** The types that a method most likely returns, best first. */
export function likelyResponses(method: Method, methods: Method[], definitions: Definitions): string[] {
  const results = methods.flatMap(({ result }) => result ?? []);
  const used = new Set([...results, ...Object.values(definitions).flatMap(referencesOf)]);
  const unused = Object.keys(definitions).filter((name) => name.endsWith("Response") && !used.has(name));
  const alike = unused.filter((type) => likeness(method, type) > 0);
  // A method with no type of its own borrows one, as those that write the config do.
  const isShared = ({ params, result }: Method): boolean =>
    methods.some((other) => other.result === result && other.params !== params);
  const shared = new Set(methods.filter(isShared).flatMap(({ result }) => result ?? []));
  const bestFirst = (types: string[]): string[] => types.sort((a, b) => likeness(method, b) - likeness(method, a));
  return [...bestFirst(alike), ...bestFirst([...shared])].slice(0, MAX_CANDIDATES);
}
