import { deferred, inOrder } from "@codex-harness/internal";
import { CodexError, loadValidator, type UserInput } from "@codex-harness/protocol";
import type { Turn } from "@codex-harness/runtime";
import { newClientId } from "@codex-harness/runtime/internal";
import type { QueueMode, Settings } from "../options.js";
import { type ChatOutcome, failedToStart, undelivered } from "./outcome.js";
import type { TurnState } from "./scope.js";

export interface Message {
  input: UserInput[];
  mode: QueueMode;
  /** Present when it has settings of its own, and so shares its turn with no other message. */
  settings?: Settings;
  inContext?: TurnState["inContext"];
  settle(outcome: ChatOutcome): void;
}

export interface Batch {
  /** Comes back in the `userMessage` item, which is the only proof that the model has the text. */
  clientId: string;
  messages: Message[];
  state: "waiting" | "sent" | "taken";
  /** Set when it is not known whether Codex got the batch. */
  doubt?: CodexError;
}

const UNANSWERED: readonly string[] = ["request_timeout", "process_exited", "connection_closed", "turn_unconfirmed"];

/** Codex's limit on the text of one turn or steer. */
export const MOST_CHARACTERS = 1_048_576;

export const sizeOf = (input: UserInput[]): number =>
  input.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : 0), 0);

/** Refuses a message on its own, before it can take others down with it. */
export async function checkMessage(input: UserInput[]): Promise<void> {
  const [issue] = (await loadValidator("clientRequest", "turn/start", "params"))?.({ threadId: "", input }) ?? [];
  if (issue) throw new CodexError("invalid_option", `The message is not valid: ${issue.message}.`);
  if (sizeOf(input) <= MOST_CHARACTERS) return;
  throw new CodexError("input_too_large", `The message is over ${MOST_CHARACTERS} characters. Put the text in a file.`);
}

export const inputOf = ({ messages }: Batch): UserInput[] => messages.flatMap(({ input }) => input);

/** The messages offered to one turn, and what became of each. */
export class Intake {
  readonly first: Batch;
  readonly #batches: Batch[] = [];
  readonly #turn = deferred<Pick<Turn, "steer"> | undefined>();
  readonly #inOrder = inOrder();
  #refused = false;

  constructor(messages: Message[]) {
    this.first = this.#add(messages);
  }

  has(message: Message): boolean {
    return this.#batches.some(({ messages }) => messages.includes(message));
  }

  /** For a message that the turn has by another way, such as the answer to a question. */
  join(message: Message): void {
    this.#add([message]).state = "taken";
  }

  begin(turn: Pick<Turn, "steer">): void {
    this.#turn.resolve(turn);
  }

  steer(messages: Message[]): void {
    const batch = this.#add(messages);
    void this.#inOrder(async () => {
      const turn = await this.#turn.promise;
      // After one refusal, a later batch must not overtake the refused one.
      if (!turn || this.#refused) return;
      try {
        await turn.steer(inputOf(batch), { clientId: batch.clientId });
        if (batch.state === "waiting") batch.state = "sent";
      } catch (error) {
        this.#refused = true;
        if (UNANSWERED.includes((error as CodexError).code)) batch.doubt = error as CodexError;
      }
    });
  }

  /** Call for each `userMessage` item. Returns its messages the first time. */
  take(clientId: string | null | undefined): Message[] {
    const batch = this.#batches.find((one) => one.clientId === clientId && one.state !== "taken");
    if (batch) batch.state = "taken";
    return batch?.messages ?? [];
  }

  /** Settles each message that this turn accounts for, and returns those that must start the next. */
  async settle(outcome: ChatOutcome, stopped: AbortSignal): Promise<Message[]> {
    this.#turn.resolve(undefined);
    await this.#inOrder(() => {});
    return this.#batches.flatMap((batch) => {
      const own = this.#outcomeOf(batch, outcome, stopped.aborted);
      if (own) for (const message of batch.messages) message.settle(own);
      return own ? [] : batch.messages;
    });
  }

  #outcomeOf(batch: Batch, outcome: ChatOutcome, stopped: boolean): ChatOutcome | undefined {
    const { state, doubt } = batch;
    if (state === "taken") return outcome;
    if (batch === this.first) return outcome.status === "interrupted" ? { ...outcome, undelivered: true } : outcome;
    // Codex may have recorded these, so sending them again could double them.
    if (outcome.status === "lost" && (state === "sent" || doubt)) return outcome;
    if (doubt) return failedToStart(doubt);
    return stopped ? undelivered() : undefined;
  }

  #add(messages: Message[]): Batch {
    const batch: Batch = { clientId: newClientId(), messages, state: "waiting" };
    this.#batches.push(batch);
    return batch;
  }
}
