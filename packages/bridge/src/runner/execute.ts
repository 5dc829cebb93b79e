import { CodexError } from "@codex-harness/protocol";
import { type ChatOutcome, failedToStart, notBegun } from "../api/outcome.js";
import type { Settings } from "../api/settings.js";
import type { Command } from "../state/commands.js";
import { isMessage, type Job } from "../state/work.js";
import { requireRoom } from "./admission.js";
import type { Accepted, LocalCaller } from "./conversations.js";
import type { RunnerParts } from "./parts.js";
import type { Runner } from "./runner.js";
import { requireAllowed } from "./tasks.js";

const LOCKED = "Switching the model or the effort";

export const completedWith = (output?: unknown): ChatOutcome => ({ status: "completed", ...notBegun(), output });

/** Carries a command out on the conversation's runner. It resolves as soon as the next command may follow. */
export async function execute(
  parts: RunnerParts,
  runner: Runner,
  command: Command,
  poster: LocalCaller,
): Promise<Accepted> {
  const { binding } = runner.claim;
  const done = (output?: unknown): Accepted => accepted(runner, Promise.resolve(completedWith(output)));
  switch (command.type) {
    case "job":
      return postJob(parts, runner, command.job, poster);
    case "stop":
      return accepted(runner, runner.stop({ sweep: true }).then(completedWith, failedToStart));
    case "withdraw":
      runner.withdraw(command.jobId);
      return done();
    case "settle":
      return done(runner.settleDecision(command.decisionId, command.verdict));
    case "configure": {
      const changes: Settings = Object.fromEntries(
        Object.entries(command.changes).map(([name, value]) => [name, value ?? undefined]),
      );
      if ("model" in changes || "effort" in changes)
        await parts.codex.supervised.requireUnlocked(await binding.read(), LOCKED);
      if (changes.sandbox) await parts.profiles.checkSandbox(runner.calls, changes.sandbox);
      await binding.update(({ settings }) => ({ settings: { ...settings, ...changes } }));
      return done();
    }
  }
}

function accepted(runner: Runner, result: Promise<ChatOutcome>, duplicate = false): Accepted {
  const stored = runner.cell.committed();
  stored.catch(() => {});
  return { duplicate, stored, result: () => result };
}

async function postJob({ codex }: RunnerParts, runner: Runner, given: Job, poster: LocalCaller): Promise<Accepted> {
  const { claim, cell, calls } = runner;
  const { supervised } = codex;
  let job = given;
  if (claim.damage && isMessage(job)) throw claim.damage;
  const first = job.durable ? await runner.find(job.id) : undefined;
  if (first) return accepted(runner, first.result, true);

  if (isMessage(job)) {
    const bound = await claim.binding.read();
    if (job.settings?.model || job.settings?.effort) await supervised.requireUnlocked(bound, LOCKED);
    // A shared ledger has applied the limits already, and acknowledged the message.
    if (job.durable && !claim.isShared) requireRoom(cell.work, job);
    job = { ...job, queueMode: job.queueMode ?? bound.settings.queueMode };
  } else if (job.type === "reset" || job.type === "forget") {
    await requireAllowed({ claim, supervised }, job.type);
    runner.stop({ sweep: false }).catch(() => {});
  } else if (job.type === "hold" && (!poster.held || cell.work.running || cell.work.inbox.length > 0)) {
    const state = poster.held ? "is at work" : "is held by another host";
    throw new CodexError("action_refused", `Conversation ${JSON.stringify(calls.conversationId)} ${state}.`);
  }
  const { stored, result } = runner.post(job, poster);
  return { duplicate: false, stored, result: () => result };
}
