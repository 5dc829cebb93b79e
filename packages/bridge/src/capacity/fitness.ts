import { after } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import { asCodexError } from "@codex-harness/runtime/internal";
import { backoffMs } from "../state/ending.js";

/** How long a host whose login the provider has refused leaves work to others. No check short of a turn shows that. */
const REFUSED_LOGIN_MS = 60_000;
/** How long a sound host that has gone is waited for. It may be restarting, or finding the database again. */
const RETURN_MS = 20_000;

/** Whether this host can run turns. One that cannot leaves them to others, and checks again until it can. */
export class Fitness {
  /** Why it cannot. */
  fault: CodexError | undefined;
  /** Whether another host can, or could a moment ago. */
  othersAreSound = false;
  onChange: () => void = () => {};
  readonly #openThread: () => Promise<void>;
  #checking: Promise<boolean> | undefined;
  #cancel: (() => void) | undefined;
  #cancelWait: (() => void) | undefined;
  #failures = 0;
  #isClosed = false;

  /** `openThread` does all that comes before a turn, with the bridge's own options. */
  constructor(openThread: () => Promise<void>) {
    this.#openThread = openThread;
  }

  /** Resolves to whether it is sound. */
  check(): Promise<boolean> {
    this.#checking ??= this.#openThread()
      .then(() => undefined, asCodexError)
      .then((fault) => {
        this.#checking = undefined;
        this.#set(fault, backoffMs(++this.#failures, Math.random()));
        return fault === undefined;
      });
    return this.#checking;
  }

  loginRefused(error: CodexError): void {
    this.#set(error, REFUSED_LOGIN_MS);
  }

  /** A turn has reached the model. */
  proven(): void {
    if (this.fault) this.#set(undefined, 0);
  }

  hearOfOthers(areSound: boolean): void {
    if (areSound) {
      this.#cancelWait?.();
      this.#cancelWait = undefined;
      this.othersAreSound = true;
    } else if (this.othersAreSound && !this.#isClosed) {
      this.#cancelWait ??= after(RETURN_MS, () => {
        this.othersAreSound = false;
        this.onChange();
      });
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#cancelWait?.();
    this.#cancel?.();
  }

  #set(fault: CodexError | undefined, checkAfterMs: number): void {
    this.#cancel?.();
    this.fault = fault;
    if (!fault) this.#failures = 0;
    else if (!this.#isClosed) this.#cancel = after(checkAfterMs, () => void this.check());
    this.onChange();
  }
}
