import { setImmediate as afterPendingReads, setTimeout as sleep } from "node:timers/promises";
import { deferred, inOrder, type Log, settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Descendants } from "@codex-harness/transport/internal";
import type { IPty } from "@lydell/node-pty";
import { toUserInput } from "../input/input.js";
import type { Activity } from "../reviewer/activity.js";
import type { Session } from "../session.js";
import type { Rollout } from "./rollout.js";
import { keystrokesFor, Screen } from "./screen.js";

/** The longest that input waits for a redraw. The UI takes about 75 ms. */
const REDRAW_MS = 2000;
/** The longest wait for Codex to record a turn's end, once the UI has shown it. */
const TURN_END_MS = 5000;
const TURN_END_POLL_MS = 10;
/** How long a dialog may stay after its answer before the key counts as lost. */
const ANSWER_MS = 1000;

interface Parts {
  descendants: Descendants;
  log: Log;
  /** Removes the launch's files. */
  cleanUp(): Promise<unknown>;
  rollout: Rollout;
  closeGraceMs: number;
  /** How long the UI may take to start, or to take up a prompt. */
  patienceMs: number;
}

/** Codex's terminal UI in a pseudo-terminal. */
export class TerminalSession implements Session {
  readonly hasTerminal = true;
  readonly pid: number;
  readonly closed: Promise<CodexError>;
  readonly #pty: IPty;
  readonly #parts: Parts;
  readonly #screen = new Screen();
  #changed = deferred();
  #lastActivityAt = Date.now();
  #exited = false;
  #redrawsDue = 0;
  #heldInput = "";
  #closeReason: CodexError | undefined;
  readonly #inOrder = inOrder();

  constructor(pty: IPty, parts: Parts) {
    this.#pty = pty;
    this.#parts = parts;
    this.pid = pty.pid;
    pty.onData((data) => {
      this.#screen.add(data);
      this.#wake();
    });
    this.closed = new Promise<{ exitCode: number }>((resolve) => pty.onExit(resolve)).then(async ({ exitCode }) => {
      this.#exited = true;
      await parts.descendants.end();
      await parts.cleanUp();
      this.#wake();
      const message = `Codex exited with code ${exitCode}. Its screen read: ${parts.log.redact(this.#screen.text)}`;
      return this.#closeReason ?? new CodexError("process_exited", message, { details: { exitCode } });
    });
  }

  get activity(): Activity {
    const { state } = this.#screen;
    const stage = this.#exited ? "closed" : state === "starting" ? "spawning" : "ready";
    return { lastActivityAt: this.#lastActivityAt, turnInFlight: !this.#exited && state === "working", stage };
  }

  started(): Promise<void> {
    void this.#openRestricted();
    return this.#expect(() => this.#screen.state === "ready", "did not become ready");
  }

  /** Waits for idle first, since Enter would also answer any dialog that a turn has opened. */
  send(prompt: string): Promise<void> {
    return this.#inOrder(async () => {
      toUserInput(prompt, false);
      await this.#idle();
      const before = this.#screen.turnsSeen;
      this.write(keystrokesFor(prompt));
      await this.#expect(() => this.#screen.turnsSeen > before, "did not take up the prompt");
    });
  }

  async waitForIdle(): Promise<undefined> {
    await this.#inOrder(() => this.#idle());
  }

  onOutput(listener: (data: string) => void): () => void {
    const hear = (data: string): void => this.#parts.log.guard("An output listener", listener, data);
    hear(this.#screen.recent);
    const subscription = this.#pty.onData(hear);
    return () => subscription.dispose();
  }

  write(data: string): void {
    if (this.#redrawsDue > 0) this.#heldInput += data;
    else if (!this.#exited) this.#pty.write(data);
  }

  /** Holds input until the UI has redrawn, since it leaves unread what arrives together with a resize. */
  resize(columns: number, rows: number): void {
    if (this.#exited || (columns === this.#pty.cols && rows === this.#pty.rows)) return;
    this.#pty.resize(columns, rows);
    const before = this.#screen.redraws;
    const redrawn = this.#until(() => this.#screen.redraws > before);
    this.#redrawsDue++;
    void settlesWithin(REDRAW_MS, redrawn).then(() => {
      this.#redrawsDue--;
      const held = this.#heldInput;
      this.#heldInput = "";
      if (held) this.write(held);
    });
  }

  async close(reason = new CodexError("connection_closed", "The session was closed.")): Promise<void> {
    if (!this.#exited) this.#closeReason ??= reason;
    await this.#parts.descendants.record();
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      // Windows has no signals, and the library throws if it is given one.
      if (!this.#exited) this.#pty.kill(process.platform === "win32" ? undefined : signal);
      await settlesWithin(this.#parts.closeGraceMs, this.closed);
    }
    await this.closed;
  }

  #wake(): void {
    this.#lastActivityAt = Date.now();
    this.#changed.resolve();
    this.#changed = deferred();
  }

  /** Newer UIs ask before they open an untrusted folder, and drop a key that comes just as they have drawn that. */
  async #openRestricted(): Promise<void> {
    const screen = this.#screen;
    await this.#until(() => screen.offersRestrictedFolder || screen.state !== "starting");
    while (!this.#exited && screen.offersRestrictedFolder) {
      this.write("\r");
      const answered = this.#until(() => !screen.offersRestrictedFolder);
      await settlesWithin(ANSWER_MS, answered);
      // A busy host's timer can run before it has read that the next dialog is up.
      await afterPendingReads();
    }
  }

  /** After a failure the UI says "Ready" before the turn has ended, and a prompt would join that turn unanswered. */
  async #idle(): Promise<void> {
    const ready = (): boolean => this.#screen.state === "ready";
    await this.#until(ready);
    const deadline = performance.now() + TURN_END_MS;
    while (performance.now() < deadline && (await this.#turnIsOpen())) await sleep(TURN_END_POLL_MS);
    await this.#until(ready);
  }

  async #turnIsOpen(): Promise<boolean> {
    const { threadId, turnsSeen } = this.#screen;
    if (this.#exited || !threadId || turnsSeen === 0) return false;
    return this.#parts.rollout.hasOpenTurn(threadId).catch((error) => {
      this.#parts.log.failure("Reading the thread's rollout", error);
      return false;
    });
  }

  async #until(holds: () => boolean): Promise<void> {
    while (!this.#exited && !holds()) await this.#changed.promise;
  }

  async #expect(holds: () => boolean, failure: string): Promise<void> {
    const { patienceMs, log } = this.#parts;
    const inTime = await settlesWithin(patienceMs, this.#until(holds));
    if (this.#exited) throw await this.closed;
    if (inTime) return;
    const message = `Codex's UI ${failure} within ${patienceMs} ms. Its screen reads: ${log.redact(this.#screen.text)}`;
    throw new CodexError("terminal_blocked", message);
  }
}
