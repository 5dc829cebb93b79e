import { onAbort } from "@codex-harness/internal";
import { CodexError, type UserInput } from "@codex-harness/protocol";
import type { Outcome, Turn } from "@codex-harness/runtime";
import type { ChatOutcome } from "../api/outcome.js";
import type { ReadyThread } from "../codex/session.js";
import type { BindingCell } from "../ledger/binding.js";
import { syncInstructions } from "../prompt/sync.js";
import type { Binding } from "../state/binding.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { DraftCheck } from "../tools/draft-check.js";
import { type FollowOptions, follow } from "./follow.js";
import type { LiveTurn } from "./live-turn.js";
import type { WorkCell } from "./work-cell.js";

/** What a turn of any kind works with. */
export interface TurnRun {
  cell: WorkCell;
  calls: HostCalls;
  binding: BindingCell;
  turn: LiveTurn;
  ready: ReadyThread;
  maxRevisions: number;
  /** Counts a write among those that the turn's end waits for, and reports its failure. */
  inBackground(write: Promise<void>): void;
}

/** How a turn ended. `finish` says its last words, which are then committed together with the outcome. */
export interface TurnResult {
  outcome: ChatOutcome;
  finish?(): void;
}

export interface ModelTurn extends Pick<FollowOptions, "quiet" | "onEvent"> {
  input: UserInput[];
  onSent?(turn: Turn): void;
}

type BoundThread = NonNullable<Binding["thread"]>;

const changeThread = ({ binding }: TurnRun, change: (thread: BoundThread) => Partial<BoundThread>): Promise<void> =>
  binding.update(({ thread }) => ({ thread: thread && { ...thread, ...change(thread) } }));

/** The summary need not hold the files and instructions that went with an earlier message. */
function forgetAttachments(run: TurnRun): void {
  run.inBackground(changeThread(run, ({ told }) => ({ told: { ...told, attachment: undefined, compacted: true } })));
}

/** What chat turns and heartbeats have in common: the prompt, the turn and the observers. */
export async function modelTurn(run: TurnRun, plan: ModelTurn): Promise<Outcome> {
  const { cell, calls, turn, ready } = run;
  const { thread, turnOptions, prompt, model } = ready;
  const { sender, signal } = turn;
  const threadId = thread.id;
  if (ready.attached) return followAttached(run, ready.attached, plan);
  const bound = (await run.binding.read()).thread;
  const about = {
    ...ready,
    threadId,
    signal,
    heartbeat: turn.kind === "heartbeat",
    plans: turnOptions.mode === "plan",
  };
  const synced = await syncInstructions(about, bound?.told ?? {}, (told) => changeThread(run, () => ({ told })));
  const input = [...synced.input, ...plan.input];
  calls.observe("llmInput", sender, {
    threadId,
    model,
    input,
    instructions: { thread: prompt.thread, turn: prompt.turn },
  });

  const takeover = turn.kind === "chat" && !ready.isGuarded ? "attach" : "interrupt";
  await cell.apply({ type: "sending", threadId, takeover: ready.codex.pid === undefined ? takeover : undefined })
    .committed;
  const params = { ...turnOptions.params, ...synced.params, clientUserMessageId: turn.id };
  const sent = thread.send(input, { ...turnOptions, params });
  plan.onSent?.(sent);
  let confirmed = false;
  const outcome = await follow(calls, turn, sent, {
    quiet: plan.quiet,
    onCompacted() {
      forgetAttachments(run);
      synced.repeat().catch((error) => signal.aborted || calls.log.failure("Repeating the instructions", error));
    },
    onEvent(event) {
      if (event.type === "started") {
        // Only a turn that another owner can take over needs its id stored at once.
        cell[cell.work.running?.takeover ? "apply" : "note"]({ type: "started", turnId: event.turnId });
      }
      if (event.type === "itemCompleted" && event.item.type === "userMessage" && !confirmed) {
        confirmed = true;
        run.inBackground(synced.confirm());
      }
      plan.onEvent?.(event);
    },
  });
  if (outcome.status === "completed" && bound && !bound.hadTurn)
    run.inBackground(changeThread(run, () => ({ hadTurn: true })));
  const { text, items, usage } = outcome;
  if (outcome.turnId) calls.observe("llmOutput", sender, { threadId, text, items, usage });
  return outcome;
}

async function followAttached(run: TurnRun, attached: Turn, plan: ModelTurn): Promise<Outcome> {
  const { calls, turn, ready } = run;
  const stopListening = onAbort(turn.signal, () => void attached.interrupt());
  plan.onSent?.(attached);
  const outcome = await follow(calls, turn, attached, { ...plan, onCompacted: () => forgetAttachments(run) }).finally(
    stopListening,
  );
  const { text, items, usage } = outcome;
  if (outcome.status === "completed") run.inBackground(changeThread(run, () => ({ hadTurn: true })));
  calls.observe("llmOutput", turn.sender, { threadId: ready.thread.id, text, items, usage });
  return outcome;
}

export async function compactionTurn(run: TurnRun, timeoutMs: number): Promise<TurnResult> {
  const { calls, turn, ready } = run;
  const compaction = ready.thread.compact({ signal: turn.signal, timeoutMs });
  return { outcome: await follow(calls, turn, compaction, { onCompacted: () => forgetAttachments(run) }) };
}

/** Absent when no `beforeFinalize` is in force. */
export function draftCheckFor({ calls, turn, ready, maxRevisions }: TurnRun): DraftCheck | undefined {
  if (!ready.checksDrafts) return undefined;
  const about = { conversationId: turn.conversationId, sender: turn.sender, threadId: ready.thread.id };
  return new DraftCheck({
    maxRevisions,
    ask: (draft, signal) =>
      calls.runHook("beforeFinalize", signal, (own) =>
        calls.hooks.beforeFinalize?.({ ...about, ...draft }, { signal: own }),
      ),
    onExhausted() {
      const message = `beforeFinalize has had its ${maxRevisions} revisions, so this draft goes out unchecked.`;
      calls.notify({ type: "revisionsExhausted", error: new CodexError("invalid_output", message) });
    },
  });
}

/** Resolves to why a text must be withheld, if it must. The host is told. */
export async function objectionTo({ calls, turn }: TurnRun, text: string): Promise<CodexError | undefined> {
  const objection = await turn.drafts?.beforeDelivery(text, turn.signal);
  if (!objection) return undefined;
  const message = `beforeFinalize wanted a revision that the model could no longer make: ${objection.revise}`;
  const error = objection.error ?? new CodexError("invalid_output", message);
  calls.notify({ type: "replyWithheld", text, error });
  return error;
}
