import { checkOptions, existingFolder, inOrder, Log, redactor, settlesWithin } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { ArchiveGuard, HistoryOptions } from "@codex-harness/supervision";
import { Supervisor } from "@codex-harness/supervision/internal";
import { guardArchive, openBranch } from "./branches/owners.js";
import { Actors } from "./conversation/actors.js";
import { type Conversation, conversationOf } from "./conversation/conversation.js";
import { heartbeatTool } from "./conversation/heartbeat.js";
import { ModelChoices } from "./conversation/model-choice.js";
import { checkSettings } from "./conversation/settings.js";
import { Approvals } from "./decisions/approvals.js";
import { type Question, Questions } from "./decisions/questions.js";
import { Trajectory } from "./diagnostics/trajectory.js";
import { HOOKS } from "./hooks/hooks.js";
import { BRIDGE_OPTIONS, type BridgeOptions } from "./options.js";
import { type Relay, startRelay } from "./relay/server.js";
import { SecretAnswers } from "./secret-answers.js";
import { poolFor, supervisionPoolFor } from "./servers.js";
import { fromStore } from "./store/records.js";
import { memoryStore } from "./store/store.js";
import { messageTool } from "./tools/message.js";
import { Toolbox } from "./tools/toolbox.js";

export interface Bridge extends AsyncDisposable {
  /** Any string is an id. */
  conversation(id: string): Conversation;
  /**
   * Carries a thread of the supervised home on in a conversation, without touching it. A thread that has a
   * branch already gives that conversation, whatever id is asked for.
   */
  continueAsBranch(threadId: string, conversationId?: string, limits?: HistoryOptions): Promise<Conversation>;
  /** The catalog of the supervised home. Its `archive` respects this bridge's conversations. Absent when supervision is off. */
  readonly supervisor: Omit<Supervisor, "close" | typeof Symbol.asyncDispose> | undefined;
  /** The ids of all stored conversations. */
  conversations(): Promise<string[]>;
  /** An open question by its id, for a button that carries only that. */
  question(id: string): Question | undefined;
  /** The latest traffic with Codex as JSON Lines, with secrets removed. It needs the option `trajectory`. */
  trajectory(): string;
  /** Stops every conversation, ends the servers and closes the store. */
  close(): Promise<void>;
}

const STOP_GRACE_MS = 6000;

/** Checks the options and opens the store. Codex starts with the first message, or now with `pool.prestart`. */
export async function createBridge(options: BridgeOptions = {}): Promise<Bridge> {
  const { store = memoryStore(), tools = [], toolNamespace = "host", visibleReplies = "automatic" } = options;
  checkOptions(options, BRIDGE_OPTIONS);
  // A hook under a wrong name would guard nothing.
  checkOptions(options.hooks ?? {}, HOOKS, { closed: true });
  if (typeof options.workspace === "string") existingFolder("workspace", options.workspace);
  await checkSettings(options, {});
  if (visibleReplies !== "automatic" && visibleReplies !== "message_tool") {
    throw new CodexError("invalid_option", `visibleReplies is "${visibleReplies}". Use automatic or message_tool.`);
  }
  // Another machine has other folders.
  const cwd = options.codex?.url !== undefined && options.cwd ? options.cwd : existingFolder("cwd", options.cwd ?? ".");
  const log = new Log(
    options.logger ?? options.codex?.logger,
    redactor(process.env, options.codex, options.supervision),
  );
  const scopeOf = (id: string) => actors.scopeOf(id);
  const own = [heartbeatTool(scopeOf), ...(visibleReplies === "message_tool" ? [messageTool(scopeOf)] : [])];
  const toolbox = new Toolbox(tools, own, toolNamespace);
  const questions = new Questions();
  const secrets = new SecretAnswers();
  const onTrajectory = options.host?.onTrajectory?.bind(options.host);
  const trajectory = options.trajectory || onTrajectory ? new Trajectory(log, secrets, onTrajectory) : undefined;
  const supervision = supervisionPoolFor(options, trajectory);
  const guard: ArchiveGuard = (...args) => guardArchive(shared, actors, ...args);
  const supervisor = supervision && new Supervisor(supervision, { ...options.supervision, guardArchive: guard });
  const pool = poolFor(options, trajectory);
  let relaying: Promise<Relay> | undefined;
  const relay = (): Promise<Relay> => (relaying ??= startRelay(log));
  const base = { options, cwd, log, models: new ModelChoices() };
  const approvals = new Approvals(base);
  const shared = { ...base, store, pool, supervision, toolbox, questions, approvals, trajectory, secrets, relay };
  const actors: Actors = new Actors(shared);
  const oneBranchAtATime = inOrder();

  let closing: Promise<void> | undefined;
  const shutDown = async (): Promise<void> => {
    const stopped = actors.close();
    // A conversation that waits for the store or the host must not keep the servers running.
    await settlesWithin(STOP_GRACE_MS, stopped);
    await Promise.all([pool.close(), supervisor?.close()]);
    await (await relaying?.catch(() => undefined))?.close();
    await stopped;
    await fromStore(async () => store.close?.());
  };
  const close = (): Promise<void> => (closing ??= shutDown());
  try {
    await fromStore(async () => store.open?.());
    if (options.pool?.prestart) await pool.ready();
  } catch (error) {
    await close();
    throw error;
  }
  return {
    conversation(id) {
      if (typeof id !== "string")
        throw new CodexError("invalid_option", `A conversation id is a string, not ${typeof id}.`);
      return conversationOf(id, actors);
    },
    async continueAsBranch(threadId, conversationId = `branch:${threadId}`, limits = {}) {
      return conversationOf(
        await oneBranchAtATime(() => openBranch(shared, actors, { threadId, conversationId }, limits)),
        actors,
      );
    },
    supervisor,
    conversations: () => fromStore(() => store.ids()),
    question: (id) => questions.get(id),
    trajectory() {
      if (!trajectory)
        throw new CodexError("invalid_option", "No trajectory is kept. Set the option trajectory to true.");
      return trajectory.export();
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}
