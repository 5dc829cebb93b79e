import { fingerprint } from "@codex-harness/internal";
import type { TurnStartParams, UserInput } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { compare, validate } from "compare-versions";
import type { SentInstructions } from "../state/state.js";
import type { Prompt } from "./compose.js";
import { predatesCodeMode } from "./models.js";

const HEARTBEAT_OVER = "The heartbeat guidance given earlier has ended. This is an ordinary turn with the user.";
const NO_INSTRUCTIONS = "There are no further instructions for this turn.";
/** The oldest Codex known to send changed collaboration text by itself. */
const SENDS_CHANGES = "0.160.0";

export interface TurnToSync {
  codex: Codex;
  threadId: string;
  prompt: Prompt;
  /** What the turn will run with. */
  model: string;
  effort: string | undefined;
  heartbeat: boolean;
  plans: boolean;
  signal: AbortSignal;
}

export interface SyncResult {
  params: Pick<TurnStartParams, "collaborationMode">;
  /** Goes in front of the user's message. */
  input: UserInput[];
  /** Call once the turn has reached the thread. */
  confirm(): void;
  /** Call after a compaction within the turn. */
  repeat(): Promise<void>;
}

/**
 * Sees to it that the model gets this turn's prompt. No one route does: Codex repeats collaboration text
 * after a compaction but not after a change, and it drops an injected message in a compaction. So the
 * text goes as the first, and each change also as the second.
 */
export async function syncInstructions(
  turn: TurnToSync,
  before: SentInstructions,
  store: (sent: SentInstructions) => void,
): Promise<SyncResult> {
  const { codex, threadId, prompt, heartbeat, signal } = turn;
  const sent: SentInstructions = {
    // Once a thread has a mode it keeps it, so from then on every turn sets it.
    turn: prompt.turn || before.turn ? fingerprint([prompt.turn]) : undefined,
    attachment: prompt.attachment ? fingerprint([prompt.attachment]) : undefined,
    heartbeat: heartbeat || undefined,
  };
  const text = [before.heartbeat && !heartbeat && HEARTBEAT_OVER, prompt.turn || NO_INSTRUCTIONS]
    .filter(Boolean)
    .join("\n\n");

  const { version = "" } = codex;
  const isNewer = validate(version) && compare(version, SENDS_CHANGES, ">=");
  const codexIgnoresIt = isNewer && !predatesCodeMode(turn.model);
  // A thread's first collaboration text gets through wherever any does.
  // In plan mode, the text is Codex's own.
  const codexSendsIt = !codexIgnoresIt && !turn.plans && (before.turn === undefined || isNewer);
  const turnUpdate = `These instructions replace those given for earlier turns.\n\n${text}`;
  const inject = async (): Promise<void> => {
    const items = [{ type: "message", role: "developer", content: [{ type: "input_text", text: turnUpdate }] }];
    await codex.request("thread/inject_items", { threadId, items }, { signal });
  };
  const isNew = sent.turn !== before.turn || (codexIgnoresIt && sent.turn !== undefined && before.compacted === true);
  if (isNew && !codexSendsIt) await inject();

  // Until the turn is confirmed, the next one must assume nothing.
  const changed = fingerprint(sent) !== fingerprint(before);
  if (sent.turn !== before.turn) store({ ...before, turn: "unsure", heartbeat: sent.heartbeat ?? before.heartbeat });

  // The mode overrides the turn's model and effort, so it has to repeat them.
  const settings = { model: turn.model, reasoning_effort: turn.effort ?? null, developer_instructions: text };
  return {
    params: sent.turn ? { collaborationMode: { mode: "default", settings } } : {},
    input: sent.attachment && sent.attachment !== before.attachment ? [{ type: "text", text: prompt.attachment }] : [],
    repeat: async () => (codexIgnoresIt && prompt.turn ? inject() : undefined),
    confirm: () => (changed ? store(sent) : undefined),
  };
}
