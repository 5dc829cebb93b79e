import type { Redact } from "./secrets.js";

export type LogLevel = "debug" | "info" | "warn" | "error";

/** `console` fits, and so do most logging libraries. Lines hold no payloads, and secrets are removed. */
export type Logger = Partial<Record<LogLevel, (message: string) => void>>;

/** Writes to the host's logger, if it has one, and never throws. */
export class Log {
  readonly redact: Redact;
  readonly #logger: Logger | undefined;

  constructor(logger: Logger | undefined, redact: Redact) {
    this.#logger = logger;
    this.redact = redact;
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
