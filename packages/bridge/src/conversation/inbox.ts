import { after } from "@codex-harness/internal";
import { Intake, type Message, MOST_CHARACTERS, sizeOf } from "./intake.js";
import { type ChatOutcome, undelivered } from "./outcome.js";

/** Work that needs the conversation to itself, such as a compaction. It must not reject. */
export interface Task {
  run(signal: AbortSignal): Promise<void>;
}

export interface InboxOptions {
  quietMs: number;
  /** Runs one turn for `intake.first`. It must not reject. */
  runTurn(intake: Intake, signal: AbortSignal): Promise<ChatOutcome>;
  /** Says why a message can no longer be sent, as when its image has gone. */
  faultOf?(message: Message): ChatOutcome | undefined;
  onIdle(): void;
}

type Queued = Message | (Task & { stop: AbortController });

/** One conversation's line of work. Every message leaves it exactly once. */
export class Inbox {
  readonly #options: InboxOptions;
  #queue: Queued[] = [];
  #active: { stop: AbortController; intake?: Intake; done: Promise<void> } | undefined;
  #cancelQuiet: (() => void) | undefined;

  constructor(options: InboxOptions) {
    this.#options = options;
  }

  get busy(): boolean {
    return this.#active !== undefined;
  }

  /** The messages of the turn that runs, if it is a chat turn. */
  get intake(): Intake | undefined {
    return this.#active?.intake;
  }

  send(message: Message): void {
    this.#queue.push(message);
    if (message.mode === "steer" && this.#active) this.#steerWhenQuiet();
    this.#advance();
  }

  /** Returns what takes the task out of the line, and says whether it was still there. */
  schedule(task: Task): () => boolean {
    const queued = { ...task, stop: new AbortController() };
    this.#queue.push(queued);
    this.#advance();
    return () => this.#queue.includes(queued) && this.#queue.splice(this.#queue.indexOf(queued), 1).length > 0;
  }

  /** Takes back one message, or stops the turn that has it. */
  withdraw(message: Message): void {
    if (this.intake?.has(message)) this.#active?.stop.abort();
    if (!this.#queue.includes(message)) return;
    this.#queue = this.#queue.filter((other) => other !== message);
    message.settle(undelivered());
  }

  /** Stops what runs and what waits. Resolves when that has ended. */
  stop(): Promise<void> {
    for (const queued of this.#queue) {
      if (isMessage(queued)) queued.settle(undelivered());
      else queued.stop.abort();
    }
    this.#queue = this.#queue.filter((queued) => !isMessage(queued));
    this.#active?.stop.abort();
    return this.#active?.done ?? Promise.resolve();
  }

  #steerWhenQuiet(): void {
    this.#cancelQuiet?.();
    this.#cancelQuiet = after(this.#options.quietMs, () => {
      if (!this.intake || this.intake.first.messages[0]?.settings || this.#active?.stop.signal.aborted) return;
      // A message sent after a task, such as a reset, is meant for after it.
      const ahead = leading(this.#queue, isMessage) as Message[];
      const gathered = new Set<Queued>(ahead.filter(({ mode }) => mode === "steer"));
      this.#queue = this.#queue.filter((queued) => !gathered.has(queued));
      if (gathered.size > 0) this.intake.steer([...gathered] as Message[]);
    });
  }

  #advance(): void {
    if (this.#active) return;
    const [next] = this.#queue;
    if (!next) {
      this.#cancelQuiet?.();
      return this.#options.onIdle();
    }
    const taken = this.#queue.splice(0, isMessage(next) ? batchFrom(next, this.#queue) : 1);
    const sound = isMessage(next) ? (taken as Message[]).filter((message) => this.#isSound(message)) : undefined;
    if (sound?.length === 0) return this.#advance();
    const intake = sound && new Intake(sound);
    const stop = isMessage(next) ? new AbortController() : next.stop;
    const work = Promise.resolve().then(() =>
      intake ? this.#runTurn(intake, stop.signal) : (next as Task).run(stop.signal),
    );
    const done = work.then(() => {
      this.#active = undefined;
      this.#advance();
    });
    this.#active = { stop, intake, done };
    if (intake && this.#queue.length > 0) this.#steerWhenQuiet();
  }

  #isSound(message: Message): boolean {
    const fault = this.#options.faultOf?.(message);
    if (fault) message.settle(fault);
    return !fault;
  }

  async #runTurn(intake: Intake, signal: AbortSignal): Promise<void> {
    const outcome = await this.#options.runTurn(intake, signal);
    if (this.#active) this.#active.intake = undefined;
    const left = await intake.settle(outcome, signal);
    this.#queue.unshift(...left);
  }
}

const isMessage = (queued: Queued): queued is Message => "input" in queued;

function leading(queue: Queued[], holds: (queued: Queued) => boolean): Queued[] {
  const end = queue.findIndex((queued) => !holds(queued));
  return end < 0 ? queue : queue.slice(0, end);
}

/** How many messages at the head of the queue share a turn. */
function batchFrom(first: Message, queue: Queued[]): number {
  if (first.mode === "followup") return 1;
  let room = MOST_CHARACTERS;
  const fits = (queued: Queued): boolean => {
    if (!isMessage(queued) || queued.mode !== first.mode) return false;
    room -= sizeOf(queued.input);
    return room >= 0;
  };
  return Math.max(1, leading(queue, fits).length);
}
