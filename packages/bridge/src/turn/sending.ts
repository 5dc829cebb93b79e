// Has Codex begin a job's turn, or go on with it.
import { CodexError, type UserInput } from "@codex-harness/protocol";
import type { Turn, TurnOptions } from "@codex-harness/runtime";
import { ACTOR, type Actor, type History, internalsOf, relayedEvents } from "@codex-harness/runtime/internal";
import { type SyncResult, syncInstructions } from "../prompt/sync.js";
import { isMessage } from "../state/commands.js";
import type { Batch, Job } from "../state/state.js";
import { messagesOf } from "../state/step.js";
import type { OpenThread } from "../thread/conversation-thread.js";
import type { ThreadPlan } from "../thread/plan.js";
import { inputOf, tellNotes } from "./input.js";
import type { LiveTurn } from "./live-turn.js";

export interface Sent {
  sent: Turn;
  synced?: SyncResult;
}

export async function sendTurn(turn: LiveTurn, open: OpenThread, plan: ThreadPlan, actor: Actor): Promise<Sent> {
  const { bench, command, sender, signal } = turn;
  const { ledger, calls, services } = bench;
  const { codex, thread } = open;
  const { prompt, settings, filesFolder } = plan;
  const threadId = thread.id;
  const announce = (): Promise<void> => {
    const isGuarded = relayedEvents({ ...services.guards, ...actor }, settings.approvalPolicy).length > 0;
    const takeover = turn.kind === "chat" && !isGuarded ? "attach" : "interrupt";
    ledger.apply({ type: "sending", threadId, takeover: codex.pid === undefined ? takeover : undefined });
    return ledger.fence();
  };
  if (command.type === "compact") {
    await announce();
    return { sent: thread.compact({ signal, timeoutMs: command.timeoutMs }) };
  }

  const goesOn = await readyToGoOn(turn, open);
  const place = { ledger, codex, filesFolder };
  if (!goesOn) await tellNotes(place, signal);
  const [model, effort] = [settings.model ?? open.model, settings.effort ?? open.effort];
  const about = {
    codex,
    threadId,
    prompt,
    model,
    effort,
    signal,
    heartbeat: !isMessage(command),
    plans: settings.mode === "plan",
  };
  const synced = await syncInstructions(about, ledger.state.thread?.told ?? {}, (told) => {
    ledger.apply({ type: "threadChanged", threadId, changes: { told } });
  });
  const options = { ...turnOptions(plan, ledger.state.job as Job), signal, [ACTOR]: actor };
  const params = { ...options.params, ...synced.params };
  const unsent = ledger.state.job?.batches.find(({ state }) => state === "waiting");
  if (goesOn && !unsent) {
    await announce();
    return { sent: thread.continue({ ...options, params }), synced };
  }
  const own: UserInput[] =
    command.type === "heartbeat"
      ? [{ type: "text", text: command.prompt }]
      : await inputOf(messagesOf(ledger.work, unsent as Batch), place);
  const input = [...synced.input, ...own];
  calls.observe("llmInput", sender, {
    threadId,
    model,
    input,
    instructions: { thread: prompt.thread, turn: prompt.turn },
  });
  await announce();
  const clientUserMessageId = unsent?.clientId ?? turn.id;
  return { sent: thread.send(input, { ...options, params: { ...params, clientUserMessageId } }), synced };
}

/** Finds out what an earlier attempt got into the history. Resolves to whether the turn's first message is there. */
async function readyToGoOn(
  { bench: { ledger }, toolCalls, signal }: LiveTurn,
  { codex, thread }: OpenThread,
): Promise<boolean> {
  const job = ledger.state.job as Job;
  if (job.threadId === undefined) return false;
  const history = await internalsOf(thread).history();
  const hasArrived = (batch: Batch): boolean => {
    const texts = messagesOf(ledger.work, batch).flatMap(({ input }) =>
      input.flatMap((part) => ("text" in part ? part.text : [])),
    );
    const isLast = (parts: string[]): boolean => texts.length > 0 && texts.every((text) => parts.includes(text));
    return (
      history?.clientIds.has(batch.clientId) ||
      (batch.state !== "waiting" && (history as History)?.lastMessages.some(isLast))
    );
  };
  const arrived = job.batches.filter(hasArrived).map(({ clientId }) => clientId);
  ledger.apply({ type: "checked", arrived });
  const goesOn = arrived.includes(job.id);
  const wasCut = job.retry?.wasCut === true;
  const text = toolCalls.goOnFrom(goesOn ? history : undefined, {
    wasCut,
    wasInterrupted: goesOn && wasCut && Boolean(job.takeover),
  });
  const items = [{ type: "message", role: "developer", content: [{ type: "input_text", text }] }];
  if (text && !history?.answer) await codex.request("thread/inject_items", { threadId: thread.id, items }, { signal });
  return goesOn;
}

/** What every turn sends. Its budget is what the job's earlier attempts have left. */
function turnOptions({ settings, options }: ThreadPlan, { spent }: Job): TurnOptions {
  const { model, effort, mode, approvalPolicy, approvalsReviewer, serviceTier = null } = settings;
  const tokens = spent ? spent.usage.totalTokens + spent.subAgentUsage.totalTokens : 0;
  const left = {
    maxTokens: settings.maxTokens && settings.maxTokens - tokens,
    maxSteps: settings.maxSteps && settings.maxSteps - (spent?.steps ?? 0),
  };
  const [limit] = Object.entries(left).find(([, rest]) => rest !== undefined && rest <= 0) ?? [];
  if (limit) {
    const message = `The turn's attempts have used up its budget. Raise ${limit} if it needs more.`;
    throw new CodexError("budget_exceeded", message, { details: { limit, tokens, steps: spent?.steps } });
  }
  return {
    model,
    effort,
    mode,
    approvalPolicy,
    approvalsReviewer,
    ...left,
    sandbox: options.sandbox,
    params: { serviceTier },
  };
}
