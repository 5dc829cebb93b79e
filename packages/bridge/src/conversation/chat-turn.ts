import type { CodexError, ThreadItem, UserInput } from "@codex-harness/protocol";
import { isAnswer } from "@codex-harness/runtime/internal";
import { deliver } from "../delivery.js";
import { type Intake, inputOf, type Message } from "./intake.js";
import { modelTurn } from "./model-turn.js";
import type { ChatOutcome } from "./outcome.js";
import type { Scope } from "./scope.js";
import type { Held } from "./session.js";

/** Runs one turn for the user's messages, and delivers what comes of it. */
export async function chatTurn(scope: Scope, held: Held, intake: Intake): Promise<ChatOutcome> {
  const quiet = scope.shared.options.visibleReplies === "message_tool";
  const media: string[] = [];
  const deliveries: Promise<CodexError | undefined>[] = [];
  let previous: ThreadItem | undefined;
  let repliedWith: string | undefined;
  const recordPrompts = (messages: Message[]): void => {
    for (const { input } of messages) scope.record({ type: "user", text: input.map(textOf).join("\n") });
  };
  const reply = (answer: string): void => {
    const outgoing = { text: quiet ? "" : answer, media: media.splice(0) };
    if (quiet && answer) scope.record({ type: "assistant", text: answer, private: true });
    if (outgoing.text.trim() || outgoing.media.length > 0) deliveries.push(deliver(scope, outgoing));
  };

  const outcome = await modelTurn(scope, held, {
    input: inputOf(intake.first),
    clientId: intake.first.clientId,
    onStart: (turn) => intake.begin(turn),
    quiet,
    onItem(item) {
      if (item.type === "imageGeneration" && item.savedPath) media.push(item.savedPath);
      if (item.type === "userMessage") {
        // A steered message can come after a final answer, and then gets one of its own.
        if (previous && isAnswer(previous)) {
          repliedWith = previous.id;
          reply(previous.text);
        }
        recordPrompts(intake.take(item.clientId ?? intake.first.clientId));
      }
      previous = item;
    },
  });
  if (outcome.status !== "interrupted") recordPrompts(intake.take(intake.first.clientId));
  const isNew =
    outcome.status === "completed" && (!repliedWith || outcome.items.findLast(isAnswer)?.id !== repliedWith);
  reply(isNew ? outcome.text : "");
  const deliveryError = (await Promise.all(deliveries)).find(Boolean);
  return deliveryError ? { ...outcome, deliveryError } : outcome;
}

const textOf = (part: UserInput): string => (part.type === "text" ? part.text : `[${part.type}]`);
