import type { Log } from "@codex-harness/internal";
import {
  CodexError,
  type Issue,
  loadValidator,
  type MethodKind,
  PINNED_PROTOCOL,
  type Protocol,
  type Validator,
} from "@codex-harness/protocol";

/** Something that Codex sent which the connection's protocol does not describe. It was passed on all the same. */
export interface Drift {
  kind: Issue["kind"] | "unknown-method";
  method: string;
  /** A JSON Pointer into the params or the result. */
  path: string;
  message: string;
}

type Part = "params" | "result";
const UNKNOWN_METHOD = { kind: "unknown-method", path: "", message: "is not a known method" } as const;
const MAX_REPORTS = 1000;

/** One connection's validators, loaded as its methods come up, and its reports of drift. */
export class Checks {
  readonly protocol: Protocol;
  readonly #log: Log;
  readonly #onDrift: ((drift: Drift) => void) | undefined;
  readonly #reported = new Set<string>();
  readonly #inbound = new Map<string, Validator | null>();
  readonly #loading = new Map<Protocol, Map<string, Promise<Validator | undefined>>>();

  constructor(log: Log, protocol: Protocol, onDrift: ((drift: Drift) => void) | undefined) {
    this.protocol = protocol;
    this.#log = log;
    this.#onDrift = onDrift;
  }

  /** Inbound frames pass whatever they hold, so they are checked only when somebody wants the reports. */
  get watching(): boolean {
    return this.#onDrift !== undefined;
  }

  validator(kind: MethodKind, method: string, part: Part, protocol = this.protocol): Promise<Validator | undefined> {
    const key = `${kind} ${part} ${method}`;
    const known = this.#loading.get(protocol) ?? new Map<string, Promise<Validator | undefined>>();
    const loading = known.get(key) ?? loadValidator(kind, method, part, protocol);
    this.#loading.set(protocol, known.set(key, loading));
    return loading;
  }

  /** Throws for a request that is not to be sent. */
  async requireParams(method: string, params: unknown, only?: Protocol): Promise<void> {
    const issues = await this.#outbound("clientRequest", method, params, only);
    if (issues?.[0]) throw invalidParams(method, issues[0].message, { path: issues[0].path });
    if (issues) return;
    const advice = 'For one of another Codex, run "codex-harness generate", or use requestUnchecked.';
    const message = `The protocol of Codex ${(only ?? this.protocol).version} has no method ${method}. ${advice}`;
    throw new CodexError("unsupported", message, { details: { method } });
  }

  async requireAnswer(method: string, result: unknown, only?: Protocol): Promise<void> {
    const [issue] = (await this.#outbound("serverRequest", method, result, only)) ?? [];
    if (issue) throw new Error(`its answer is not valid: ${issue.message}`);
  }

  /** Reports the drift in a notification or server request. Returns a promise while its validator loads. */
  inspect(kind: MethodKind, method: string, params: unknown): Promise<void> | undefined {
    // Codex leaves raw events out of its schema on purpose, and sends them only when asked.
    if (!this.#onDrift || method.startsWith("rawResponse")) return undefined;
    const validate = this.#inbound.get(method);
    if (validate === undefined) return this.#loadThenInspect(kind, method, params);
    const issues = validate ? validate(params) : [UNKNOWN_METHOD];
    if (issues.length > 0) this.report(method, issues);
    return undefined;
  }

  /** Each kind of drift is reported once for each place. */
  report(method: string, issues: readonly Omit<Drift, "method">[]): void {
    for (const { kind, path, message } of issues) {
      const key = `${method} ${kind} ${path.replace(/\/\d+/g, "/*")}`;
      if (!this.#onDrift || this.#reported.has(key) || this.#reported.size >= MAX_REPORTS) continue;
      this.#reported.add(key);
      this.#log.guard("onDrift", this.#onDrift, { kind, method, path, message: `${method}: ${message}` });
    }
  }

  /**
   * Threads and turns are written against the pin, and carry fields of the host's protocol too. So unless `only` one
   * protocol counts, a field is wrong when neither takes it. Gives `undefined` for a method that is not known.
   */
  async #outbound(
    kind: "clientRequest" | "serverRequest",
    method: string,
    value: unknown,
    only: Protocol | undefined,
  ): Promise<readonly Issue[] | undefined> {
    const part = kind === "clientRequest" ? "params" : "result";
    const issuesBy = async (protocol: Protocol): Promise<readonly Issue[] | undefined> =>
      (await this.validator(kind, method, part, protocol))?.(value);
    const own = await issuesBy(only ?? this.protocol);
    if (only || own?.length === 0) return own;
    const pinned = await issuesBy(PINNED_PROTOCOL);
    if (!own || !pinned) return own ?? pinned;
    const refused = pinned.map(fieldOf);
    return own.filter((issue) => refused.includes(fieldOf(issue)));
  }

  async #loadThenInspect(kind: MethodKind, method: string, params: unknown): Promise<void> {
    try {
      this.#inbound.set(method, (await this.validator(kind, method, "params")) ?? null);
      this.inspect(kind, method, params);
    } catch (error) {
      this.#log.failure(`Checking ${method}`, error);
    }
  }
}

/** The top-level field that an issue lies in. */
const fieldOf = ({ path }: Issue): string => path.split("/")[1] ?? "";

export function invalidParams(method: string, why: string, details?: object): CodexError {
  return new CodexError("invalid_params", `${method} was not sent: ${why}.`, { details: { method, ...details } });
}
