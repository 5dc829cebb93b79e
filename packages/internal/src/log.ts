import { hide, type Redact } from "./secrets.js";

export type LogLevel = "debug" | "info" | "warn" | "error";

/** `console` fits, and so do most logging libraries. Lines hold no payloads, and secrets are removed. */
export type Logger = Partial<Record<LogLevel, (message: string) => void>>;

/** Shared by all connections, so that a loop which connects anew does not repeat a warning. */
const WARNED = new WeakMap<object, Set<string>>();

/** Writes to the host's logger, if it has one, and never throws. */
export class Log {
  readonly #logger: Logger | undefined;
  readonly #redact: Redact;
  readonly #secrets = new Set<string>();

  constructor(logger: Logger | undefined, redact: Redact) {
    this.#logger = logger;
    this.#redact = redact;
  }

  readonly redact: Redact = (text) => this.#redact(this.#secrets.size > 0 ? hide(text, this.#secrets) : text);

  /** Adds a value to those that are redacted. */
  hide(secret: string): void {
    this.#secrets.add(secret);
  }

  /** Says once what a programmer should mend: to the logger, or else as a process warning. */
  warnOnce(message: string): void {
    const listener = this.#logger?.warn ? this.#logger : process;
    const given = WARNED.get(listener) ?? new Set();
    if (given.has(message)) return;
    WARNED.set(listener, given.add(message));
    if (listener === process) process.emitWarning(this.redact(message), "CodexHarnessWarning");
    else this.write("warn", message);
  }

  write(level: LogLevel, message: string): void {
    try {
      onRejection(this.#logger?.[level]?.(this.redact(message)), () => {});
    } catch {
      // There is nowhere left to report it.
    }
  }

  failure(what: string, error: unknown): void {
    this.write("error", `${what} failed: ${messageOf(error)}`);
  }

  /** Calls the host's code without waiting for it. A throw or a rejection is only logged. */
  guard<Argument>(what: string, callback: (argument: Argument) => unknown, argument: Argument): void {
    try {
      onRejection(callback(argument), (error) => this.failure(what, error));
    } catch (error) {
      this.failure(what, error);
    }
  }
}

/** `instanceof Promise` would miss the promises of libraries and of other realms. */
function onRejection(result: unknown, handle: (error: unknown) => void): void {
  if (typeof (result as PromiseLike<unknown> | undefined)?.then === "function") Promise.resolve(result).catch(handle);
}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  return typeof error === "object" ? "a value that is not an Error was thrown" : String(error);
}
