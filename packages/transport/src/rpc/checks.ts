import type { Log } from "@codex-harness/internal";
import { type Issue, loadValidator, type MethodKind, type Validator } from "@codex-harness/protocol";

/** Something that Codex sent which the pinned schema does not describe. It was passed on all the same. */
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
  readonly #log: Log;
  readonly #onDrift: ((drift: Drift) => void) | undefined;
  readonly #reported = new Set<string>();
  readonly #inbound = new Map<string, Validator | null>();
  readonly #loading = new Map<string, Promise<Validator | undefined>>();

  constructor(log: Log, onDrift: ((drift: Drift) => void) | undefined) {
    this.#log = log;
    this.#onDrift = onDrift;
  }

  /** Inbound frames pass whatever they hold, so they are checked only when somebody wants the reports. */
  get watching(): boolean {
    return this.#onDrift !== undefined;
  }

  validator(kind: MethodKind, method: string, part: Part): Promise<Validator | undefined> {
    const key = `${kind} ${part} ${method}`;
    const loading = this.#loading.get(key) ?? loadValidator(kind, method, part);
    this.#loading.set(key, loading);
    return loading;
  }

  /** Reports the drift in a notification or server request. Returns a promise while its validator loads. */
  inspect(kind: MethodKind, method: string, params: unknown): Promise<void> | undefined {
    if (!this.#onDrift) return undefined;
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

  async #loadThenInspect(kind: MethodKind, method: string, params: unknown): Promise<void> {
    try {
      this.#inbound.set(method, (await this.validator(kind, method, "params")) ?? null);
      this.inspect(kind, method, params);
    } catch (error) {
      this.#log.failure(`Checking ${method}`, error);
    }
  }
}
