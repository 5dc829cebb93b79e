import { inOrder } from "@codex-harness/internal";
import { CodexError, type ThreadItem, type UserInput } from "@codex-harness/protocol";
import { isAnswer, isAside } from "@codex-harness/runtime/internal";
import { deliver } from "../delivery.js";
import { Answers } from "./answers.js";
import { type Intake, inputOf, type Message } from "./intake.js";
import { modelTurn } from "./model-turn.js";
import type { ChatOutcome } from "./outcome.js";
import type { Scope } from "./scope.js";
import type { Held } from "./session.js";

/** Runs one turn for the user's messages, and delivers what comes of it. */
export async function chatTurn(scope: Scope, held: Held, intake: Intake): Promise<ChatOutcome> {
  const { turn } = scope;
  const quiet = scope.shared.options.visibleReplies === "message_tool";
  const answers = new Answers();
  const media: string[] = [];
  const deliveries: Promise<CodexError | undefined>[] = [];
  // A check takes time, and the transcript must keep the order of events.
  const next = inOrder();
  if (turn.drafts) turn.drafts.pending = () => answers.texts;

  const recordPrompts = (messages: Message[]): void => {
    turn.inContext = messages.at(-1)?.inContext ?? turn.inContext;
    void next(() => scope.record(...messages.map(({ input }) => ({ type: "user", text: textOf(input) }) as const)));
  };
  /** Resolves to why the text was withheld, if it was. */
  const reply = (text: string, { hidden = quiet, files = media.splice(0) } = {}): Promise<CodexError | undefined> =>
    turn.inContext(next, async () => {
      const withheld = hidden || !text ? undefined : await objectionTo(scope, text);
      const shown = hidden || withheld ? "" : text;
      if (text !== shown) scope.record({ type: "assistant", text, private: true });
      if (shown || files.length > 0) deliveries.push(deliver(scope, { text: shown, media: files }));
      return withheld;
    }) as Promise<CodexError | undefined>;
  const onItem = (item: ThreadItem): void => {
    if (item.type === "imageGeneration" && item.savedPath) media.push(item.savedPath);
    if (item.type === "agentMessage" && isAside(item) && item.text.trim())
      void reply(item.text, { hidden: false, files: [] });
    if (item.type !== "userMessage") return;
    // A steered message can come after a final answer, and then gets one of its own.
    for (const text of answers.takeBeforeMessage()) void reply(text);
    recordPrompts(intake.take(item.clientId ?? intake.first.clientId));
  };

  const outcome = await modelTurn(scope, held, {
    input: inputOf(intake.first),
    clientId: intake.first.clientId,
    onStart: (started) => intake.begin(started),
    quiet,
    onEvent(event) {
      answers.hear(event);
      if (event.type === "itemCompleted") onItem(event.item);
    },
  });
  if (outcome.status !== "interrupted") recordPrompts(intake.take(intake.first.clientId));
  // A message that was streamed and never completed has no item.
  const last = outcome.items.some(isAnswer) ? answers.takeAtEnd() : [outcome.text.trim()];
  const objections = await Promise.all((outcome.status === "completed" ? last : []).map((text) => reply(text)));
  await reply("");
  const deliveryError = (await Promise.all(deliveries)).find(Boolean);
  const error = objections.at(-1);
  const whole: ChatOutcome = error ? { ...outcome, status: "failed", text: "", output: undefined, error } : outcome;
  return deliveryError ? { ...whole, deliveryError } : whole;
}

async function objectionTo(scope: Scope, text: string): Promise<CodexError | undefined> {
  const objection = await scope.turn.drafts?.beforeDelivery(text, scope.turn.signal);
  if (!objection) return undefined;
  const message = `beforeFinalize wanted a revision that the model could no longer make: ${objection.revise}`;
  const error = objection.error ?? new CodexError("invalid_output", message);
  scope.notify({ type: "replyWithheld", text, error });
  return error;
}

const textOf = (input: UserInput[]): string =>
  input.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n");
