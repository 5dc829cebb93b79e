import { type Method, UNIONS } from "../schema/methods.js";
import { reachableFrom, type Schema } from "../schema/normalize.js";
import type { Protocol } from "../source/load.js";
import { Comparison, type Pair } from "./comparison.js";
import { resultPlanner } from "./results.js";
import { type ChangeKind, type Direction, type Finding, SEVERITIES, type Severity, severityOf } from "./rules.js";

/** One difference, as it affects a client that was built on the old schema. */
export interface Change {
  severity: Severity;
  kind: ChangeKind;
  /** Who sends the value. A definition that travels both ways has a change for each. */
  direction: Direction;
  /** A definition and the way into it, such as `Thread.isPinned`. For a whole method, its name. */
  path: string;
  /** What tells it from others of its kind at that path: the value, the variant, or the new type, limit or default. */
  subject?: string;
  /** Where it is in a frame of the first of `methods`, such as `$.result.thread.isPinned`. */
  jsonPath: string;
  message: string;
  /** The methods that reach it, marked ones first. */
  methods: string[];
  /** Those of `methods` that are in use. */
  marked: string[];
  /**
   * With a project or a baseline, a change that `counts` fails the check. A `touched` one is in a method in use, but
   * the project is not seen to meet it. `unused` ones do not reach the project.
   * `handled` ones reach it only through our packages, whose tests pass on that version.
   */
  standing?: "counts" | "touched" | "accepted" | "handled" | "unused";
  /** With a project, where it meets the change. */
  uses?: Use[];
}

/** A place in a project that uses a method. */
export interface Use {
  /** "launch" for a line that starts Codex. */
  method: string;
  /** From the project's folder. Both are absent for a method that was given by name. */
  file?: string;
  line?: number;
  /** The codex-harness package that uses it on the project's behalf. */
  through?: string;
}

/** A change with no method is in the envelope of every reply. */
export const reaches = ({ methods }: Change, { method }: Use): boolean =>
  methods.length === 0 || methods.includes(method);

type Report = (finding: Finding, direction: Direction, method: string | undefined, jsonPath?: string) => void;

interface Root {
  method?: string;
  direction: Direction;
  jsonPath: string;
  options: Pair[];
}

const keyOf = ({ kind, name }: Method): string => `${kind} ${name}`;
const senderOf = ({ kind }: Method): Direction => (kind.startsWith("client") ? "client-sent" : "server-sent");
const replierOf = ({ kind }: Method): Direction => (kind.startsWith("client") ? "server-sent" : "client-sent");

/** All changes, with what matters first. `guessed` names the methods whose response type is not known. */
export function diffProtocols(
  from: Protocol,
  to: Protocol,
  inUse: ReadonlySet<string>,
): { changes: Change[]; guessed: string[] } {
  const found = new Map<string, { finding: Finding; direction: Direction; ways: Map<string | undefined, string> }>();
  const report: Report = (finding, direction, method, jsonPath = "$") => {
    const key = JSON.stringify([direction, finding.kind, finding.path, finding.message]);
    const entry = found.get(key) ?? { finding, direction, ways: new Map() };
    found.set(key, entry);
    if (!entry.ways.has(method)) entry.ways.set(method, jsonPath);
  };
  reportMethods(from, to, report);
  reportDefinitions(from, to, report);
  const guessed = reportFrames(from, to, report);

  const changes = [...found.values()].map(({ finding: { kind, path, subject, message }, direction, ways }): Change => {
    const names = [...ways.keys()].filter((name) => name !== undefined).sort();
    const marked = names.filter((name) => inUse.has(name));
    const methods = [...new Set([...marked, ...names])];
    const jsonPath = ways.get(methods[0]) ?? "$";
    const severity = severityOf(kind, direction);
    return {
      severity,
      kind,
      direction,
      path,
      ...(subject !== undefined && { subject }),
      jsonPath,
      message,
      methods,
      marked,
    };
  });
  return { changes: changes.sort((a, b) => rankOf(a) - rankOf(b) || a.path.localeCompare(b.path, "en")), guessed };
}

/** Harmful before harmless, and of the harmful, those that reach a method in use before all others. */
function rankOf({ severity, marked }: Change): number {
  const level = SEVERITIES.indexOf(severity);
  const unmarked = Number(marked.length === 0);
  return level < 2 ? level + 2 * unmarked : 2 * level + unmarked;
}

function reportMethods(from: Protocol, to: Protocol, report: Report): void {
  const onlyIn = (one: Protocol, other: Protocol): Method[] => {
    const keys = new Set(other.methods.map(keyOf));
    return one.methods.filter((method) => !keys.has(keyOf(method)));
  };
  const tell = (method: Method, kind: ChangeKind, verb: string): void => {
    const message = `${method.kind.endsWith("Request") ? "request" : "notification"} ${verb}`;
    report({ kind, path: method.name, message }, senderOf(method), method.name);
  };
  for (const method of onlyIn(from, to)) tell(method, "method-removed", "removed");
  for (const method of onlyIn(to, from)) {
    tell(method, method.kind === "serverRequest" ? "server-request-added" : "method-added", "added");
  }
}

function reportDefinitions(from: Protocol, to: Protocol, report: Report): void {
  for (const method of from.methods) {
    const roots = [
      [method.params, senderOf(method)],
      [method.result, replierOf(method)],
    ] as const;
    for (const [root, direction] of roots) {
      for (const path of root ? reachableFrom(from.definitions, root) : []) {
        if (Object.hasOwn(to.definitions, path)) continue;
        report({ kind: "definition-removed", path, message: "definition removed" }, direction, method.name);
      }
    }
  }
}

/** Compares the frames of the methods that both sides have. Returns those whose result had to be guessed. */
function reportFrames(from: Protocol, to: Protocol, report: Report): string[] {
  const comparisons = {
    "client-sent": new Comparison(from.definitions, to.definitions, "client-sent"),
    "server-sent": new Comparison(from.definitions, to.definitions, "server-sent"),
  };
  const pair = (direction: Direction, path: string, old: Schema, next: Schema): Pair =>
    comparisons[direction].pair({ schema: old, path }, { schema: next, path });
  const successors = new Map(to.methods.map((method) => [keyOf(method), method]));
  const planResult = resultPlanner(from, to);
  const roots: Root[] = [];
  const guessed: string[] = [];

  for (const old of from.methods) {
    const next = successors.get(keyOf(old));
    if (!next) continue;
    const [method, sender, replier] = [old.name, senderOf(old), replierOf(old)];
    roots.push({
      method,
      direction: sender,
      jsonPath: "$",
      options: [pair(sender, UNIONS[old.kind], old.frame, next.frame)],
    });
    if (!old.kind.endsWith("Request")) continue;
    const { pairs, certain } = planResult(old, next);
    if (!certain) guessed.push(method);
    for (const { old: path, candidates } of pairs) {
      const options = candidates.map(($ref) => pair(replier, path, { $ref: path }, { $ref }));
      if (options.length > 0) roots.push({ method, direction: replier, jsonPath: "$.result", options });
      else report({ kind: "result-unknown", path, message: "response type not found" }, replier, method, "$.result");
    }
  }
  // The envelopes of replies belong to no one method.
  for (const $ref of ["JSONRPCResponse", "JSONRPCError"]) {
    if (!from.definitions[$ref] || !to.definitions[$ref]) continue;
    for (const direction of ["client-sent", "server-sent"] as const) {
      roots.push({ direction, jsonPath: "$", options: [pair(direction, $ref, { $ref }, { $ref })] });
    }
  }

  for (const { method, direction, jsonPath, options } of roots) {
    for (const [finding, way] of comparisons[direction].findings(options))
      report(finding, direction, method, jsonPath + way);
  }
  return guessed;
}
