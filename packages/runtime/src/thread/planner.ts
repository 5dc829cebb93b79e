import { checkOptions } from "@codex-harness/internal";
import type { AskForApproval, ReviewTarget, Sandbox, Turn as WireTurn } from "@codex-harness/protocol";
import { askLater } from "../decisions/questions.js";
import { ACTOR, type Actor, Duty, NO_TURN } from "../guards/duty.js";
import type { Guards, TurnPlace } from "../guards/guards.js";
import { type Input, toUserInput } from "../input/input.js";
import { checkSandboxOption, resolveSandbox, type SandboxDetail } from "../sandbox/resolve.js";
import { structuredOutput } from "../schema/output.js";
import { newClientId } from "../turn/client-id.js";
import { compaction } from "../turn/compaction.js";
import { DraftCheck } from "../turn/draft-check.js";
import { type Review, reviewIn } from "../turn/findings.js";
import type { TurnHandle, TurnPlan } from "../turn/plan.js";
import { lacksMessage, readyToContinue } from "./continuation.js";
import { checkHostParams } from "./host-params.js";
import type { Lane } from "./lane.js";
import type { Loader } from "./loader.js";
import {
  settingsFor,
  type ThreadOptions,
  TURN_OPTIONS,
  type TurnOptions,
  type TurnSettings,
  type WithActor,
} from "./options.js";
import { requireRevision } from "./revision.js";
import type { StickySettings } from "./sticky-settings.js";

/** What one handle on a thread runs its turns with. */
interface Setup {
  lane: Lane;
  cwd: string;
  options: ThreadOptions;
  actor: Actor;
  guards: Guards;
  loader: Loader;
  sticky: StickySettings;
  defaultPolicy: AskForApproval;
}

/** Makes the plan of each kind of turn from a thread's options and the turn's own. */
export class Planner {
  readonly #setup: Setup;
  #lastMessage: { input: Input; clientId: string } | undefined;

  constructor(setup: Setup) {
    this.#setup = setup;
    if (setup.lane.turns.length === 0) this.#takeRequests(this.#dutyFor(NO_TURN, {}));
  }

  /** With no message, the turn goes on from the history as it stands, or sends the last one if that is not in it. */
  async turn<Output>(
    handle: TurnHandle,
    message: { input: Input } | undefined,
    options: TurnOptions<Output>,
  ): Promise<TurnPlan<Output>> {
    const last = this.#lastMessage;
    const owed = !message && last && (await lacksMessage(this.#setup.lane, last.clientId)) ? last : undefined;
    return this.#plan(this.#dutyFor(handle, options), message ?? owed, options);
  }

  compaction(): TurnPlan<undefined> {
    const { lane, loader } = this.#setup;
    return { ...compaction(lane), ready: (signal) => loader.ready(this.#sandboxFor(undefined), signal) };
  }

  /** Codex runs a review with what the thread was loaded with, which can write nothing. */
  review(handle: TurnHandle, target: ReviewTarget): TurnPlan<Review> {
    const { lane, loader, cwd } = this.#setup;
    const duty = this.#dutyFor(handle, {});
    return {
      drafts: duty.drafts,
      ready: async (signal) => {
        await loader.ready(this.#sandboxFor(undefined), signal);
        await requireRevision(lane.link.connection, cwd, target);
      },
      begin: async () => {
        this.#takeRequests(duty);
        await this.#guard(duty, { cwd, mode: "read-only", approvalsReviewer: "user" });
        const params = { threadId: lane.threadId, target };
        return (await lane.link.connection.request("review/start", params, { needs: ["turn.id"] })).turn.id;
      },
      conclude: ({ text }) => reviewIn(text),
    };
  }

  async #plan<Output>(
    duty: Duty,
    message: { input: Input } | undefined,
    options: TurnOptions<Output>,
  ): Promise<TurnPlan<Output>> {
    const { lane, loader, sticky, guards, cwd } = this.#setup;
    const { connection, local, answerTimeoutMs } = lane.link;
    checkOptions(options, TURN_OPTIONS, "send");
    checkSandboxOption(options.sandbox);
    if (!options.uncheckedParams) await checkHostParams(connection.protocol, "turn/start", options.params);
    const settings = settingsFor(this.#setup.options, options);
    const input = message ? toUserInput(message.input, local) : [];
    const sandbox = this.#sandboxFor(options.sandbox);
    const output = options.outputSchema && structuredOutput(options.outputSchema);
    const { collaborationMode, ...modelAndEffort } = await sticky.paramsFor(options, settings);
    const place = { cwd, mode: sandbox.mode, approvalsReviewer: settings.approvalsReviewer ?? "user" };
    const params = {
      ...modelAndEffort,
      outputSchema: output?.schema,
      ...options.params,
      collaborationMode,
      clientUserMessageId: message && (options.params?.clientUserMessageId ?? newClientId(options.mode)),
      approvalPolicy: guards.policyFor(duty.facts.approvalPolicy, place),
      approvalsReviewer: place.approvalsReviewer,
      threadId: lane.threadId,
      input,
    };
    const { ask } = duty.actor;
    const sent = params.clientUserMessageId ? { clientId: params.clientUserMessageId, input } : undefined;
    this.#lastMessage = sent;
    return {
      message: sent,
      drafts: duty.drafts,
      questions: ask && {
        ask: (question, signal) =>
          duty
            .serve(async () => {
              if (await duty.drafts?.withhold(question.text, signal)) return undefined;
              return askLater(ask, { threadId: lane.threadId, question }, { timeoutMs: answerTimeoutMs, signal });
            })
            .catch((error) => void (signal.aborted || duty.log.failure("ask", error))),
        planAnswer: (answers) =>
          this.#plan(
            duty,
            { input: answers },
            { ...options, params: { ...options.params, clientUserMessageId: null } },
          ),
      },
      ready: (signal) => loader.ready(sandbox, signal),
      begin: async () => {
        this.#takeRequests(duty);
        const answered = message ? undefined : await readyToContinue(lane, duty);
        if (answered) return answered;
        await this.#guard(duty, place);
        sticky.noteSent(options);
        const { spans } = lane;
        spans?.useModel(params.model ?? settings.model);
        const how = { needs: ["turn.id"], trace: spans?.trace };
        const reply = await loader.startTurn(sandbox, params, (whole) =>
          options.uncheckedParams
            ? connection.requestUnchecked("turn/start", { ...options.uncheckedParams, ...whole }, how)
            : connection.request("turn/start", whole, how),
        );
        return (reply as { turn: WireTurn }).turn.id;
      },
      tidy: () => sticky.putBack(),
      conclude: async ({ text, items }) => {
        await loader.concludeTurn(sandbox, items);
        lane.planning = options.mode === "plan";
        return output?.parse(text) as Promise<Output>;
      },
    };
  }

  async #guard(duty: Duty, place: TurnPlace): Promise<void> {
    void duty.facts.turn.ended.then(await this.#setup.guards.beginTurn(duty, place));
  }

  #dutyFor(turn: TurnHandle, own: TurnSettings & WithActor): Duty {
    const { lane, options, defaultPolicy } = this.#setup;
    const { hookTimeoutMs, maxRevisions = 3 } = options;
    const { link, inContext, threadId } = lane;
    const approvalPolicy = own.approvalPolicy ?? options.approvalPolicy ?? defaultPolicy;
    const actor = own[ACTOR] ?? this.#setup.actor;
    const { log } = link.connection;
    const duty = new Duty({ threadId, actor, turn, inContext, log, hookTimeoutMs, approvalPolicy });
    const { hooks } = duty;
    if (!hooks.beforeFinalize) return duty;
    duty.drafts = new DraftCheck({
      maxRevisions,
      ask: (draft, outer) =>
        duty.serve(() =>
          duty.runHook("beforeFinalize", outer, (signal) =>
            hooks.beforeFinalize?.({ ...duty.about(), ...draft }, { signal }),
          ),
        ),
      onWithheld: actor.onWithheld ?? ((_, error) => log.write("warn", error.message)),
    });
    return duty;
  }

  #takeRequests(duty: Duty): void {
    const { lane, guards } = this.#setup;
    lane.duties.current = duty;
    lane.guards = guards;
  }

  #sandboxFor(turn: Sandbox | undefined): SandboxDetail {
    const { lane, options, cwd } = this.#setup;
    return resolveSandbox({ thread: options.sandbox, turn }, { cwd, local: lane.link.local, isolate: options.isolate });
  }
}
