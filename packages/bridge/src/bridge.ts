import { AsyncLocalStorage } from "node:async_hooks";
import {
  checkKinds,
  checkOptions,
  existingFolder,
  Log,
  pickOptions,
  redactor,
  refuseMisspelt,
  settlesWithin,
} from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex, ConnectOptions } from "@codex-harness/runtime";
import { CONNECT_OPTIONS, Tracing } from "@codex-harness/runtime/internal";
import { Supervisor } from "@codex-harness/supervision/internal";
import type { Bridge } from "./api/bridge.js";
import type { Conversation } from "./api/conversation.js";
import { HOOKS } from "./api/hooks.js";
import { HOST_FUNCTIONS } from "./api/host.js";
import { BRIDGE_OPTIONS, type BridgeOptions, PROFILE, type Profile, SETTINGS } from "./api/options.js";
import type { Settings } from "./api/settings.js";
import { isShared } from "./api/shared-ledger.js";
import { Branches } from "./branches/branches.js";
import { Homes } from "./codex/homes.js";
import { ModelChoices } from "./codex/model-choice.js";
import type { CodexParts } from "./codex/parts.js";
import { toolboxOf, warnOfExposedStore } from "./codex/planner.js";
import { type Relay, startRelay } from "./codex/relay/server.js";
import { ownHome, Servers } from "./codex/servers.js";
import { Supervised } from "./codex/supervised.js";
import { Approvals, DECISIONS } from "./decisions/approvals.js";
import { Decisions } from "./decisions/decisions.js";
import { type DiagnosticsParts, diagnose } from "./diagnostics/diagnostics.js";
import { Fleet } from "./fleet/fleet.js";
import { Ledger } from "./ledger/ledger.js";
import { folderOfStore, memoryStore } from "./ledger/store/store.js";
import { Profiles } from "./profile/profiles.js";
import { checkSettings, type Selected, select } from "./profile/settings.js";
import type { Conversations } from "./runner/conversations.js";
import { handleOf } from "./runner/handle.js";
import { Runners } from "./runner/runners.js";
import { Scheduler } from "./runner/scheduler.js";
import { HostCalls } from "./telemetry/host-calls.js";
import { SecretAnswers } from "./telemetry/secret-answers.js";
import { ConversationSpans } from "./telemetry/spans.js";
import { Trajectory } from "./telemetry/trajectory.js";

/** How long a close waits for conversations before it ends the servers regardless. */
const STOP_GRACE_MS = 6000;

/** Checks the options, opens the store and takes up the work that it holds. Codex starts with the first turn, or now with `pool.prestart`. */
export async function createBridge(options: BridgeOptions = {}): Promise<Bridge> {
  await check(options);
  const { store = memoryStore(), host = {}, hooks = {}, hookTimeoutMs = 30_000, answerTimeoutMs = 600_000 } = options;
  const {
    toolNamespace = "host",
    visibleReplies = "automatic",
    replaceThreads = true,
    maxSeedBytes = 65_536,
  } = options;
  const { steerQuietMs = 500, deliveryTimeoutMs = 60_000, maxRevisions = 3, allowAlwaysMs = 3_600_000 } = options;
  const { codex: server = {}, relayEvents, deferApprovals, turnTimeoutMs, stallMs } = options;
  const local = server.url === undefined;
  // Another machine has other folders.
  const cwd = !local && options.cwd ? options.cwd : existingFolder("cwd", options.cwd ?? ".");

  const logger = options.logger ?? server.logger;
  const log = new Log(logger, redactor(process.env, server, options.supervision));
  const secrets = new SecretAnswers();
  const onTrajectory = host.onTrajectory?.bind(host);
  const trajectory = options.trajectory || onTrajectory ? new Trajectory(log, secrets, onTrajectory) : undefined;
  const tracer = options.tracer ?? server.tracer;
  const tracing = tracer && (await Tracing.load(tracer));
  const spansOf = (id: string): ConversationSpans | undefined => tracing && new ConversationSpans(tracing, id);
  const callsOf = (id: string): HostCalls =>
    new HostCalls(id, { host, hooks, hookTimeoutMs, logger, redact: log.redact, secrets, spans: spansOf(id) });

  const settings = select(defaultSettings(Boolean(host.approve ?? host.elicit)), options);
  const profiles = new Profiles({ ...pickOptions<Profile>(options, PROFILE), cwd }, settings, options.profile, log);
  const guards = { host, hooks, relayEvents, deferApprovals, hookTimeoutMs, answerTimeoutMs };
  const threads = { toolNamespace, visibleReplies, replaceThreads, maxSeedBytes, turnTimeoutMs, stallMs };
  const scheduler = new Scheduler(options.maxConcurrentTurns ?? Infinity);
  const homes = isShared(store) && scheduler.places > 0 ? new Homes() : undefined;
  const servers = new Servers({
    pool: options.pool,
    homes,
    guards,
    approvalPolicy: settings.approvalPolicy,
    logger: options.logger,
    tracer,
    trajectory,
  });
  const storeFolder = folderOfStore(store);
  toolboxOf(options.tools ?? [], threads);
  servers.check(server);
  if (!options.isolate && !options.profile) warnOfExposedStore({ log }, storeFolder, cwd);

  const supervision = options.supervision && pickOptions<ConnectOptions>(options.supervision, CONNECT_OPTIONS);
  const supervisionPool = supervision && servers.single(supervision);
  const supervised = new Supervised(supervisionPool, supervision);
  const decisions = new Decisions(answerTimeoutMs);
  const approvals = new Approvals(decisions, allowAlwaysMs);
  const inOwnContext = AsyncLocalStorage.snapshot();
  let relaying: Promise<Relay> | undefined;
  const relay = (): Promise<Relay> => (relaying ??= inOwnContext(() => startRelay(log)));
  const codex: CodexParts = {
    servers,
    supervised,
    decisions,
    guards,
    threads,
    storeFolder,
    relay,
    models: new ModelChoices(),
  };

  const parts = { codex, profiles, approvals, scheduler, steerQuietMs, deliveryTimeoutMs, maxRevisions, inOwnContext };
  const conversations: Conversations = isShared(store)
    ? new Fleet(parts, store, callsOf, log)
    : new Runners(parts, new Ledger(store), callsOf, log);
  const branches = new Branches(conversations, supervised);
  const supervisor =
    supervisionPool && new Supervisor(supervisionPool, { ...options.supervision, guardArchive: branches.guardArchive });

  let closing: Promise<void> | undefined;
  const shutDown = async (): Promise<void> => {
    const stopped = conversations.stop();
    // A conversation that waits for the store or the host must not keep the servers running.
    await settlesWithin(STOP_GRACE_MS, stopped);
    await Promise.all([servers.close(), supervisor?.close()]);
    await (await relaying?.catch(() => undefined))?.close();
    await stopped;
    await conversations.close().finally(() => homes?.close());
  };
  const close = (): Promise<void> => (closing ??= shutDown());
  try {
    if (local) await homes?.hold(server.codexHome ?? ownHome());
    await conversations.open();
    if (options.pool?.prestart && scheduler.places > 0) await servers.prestart(server);
  } catch (error) {
    await close();
    throw error;
  }

  const conversation = (id: string): Conversation => {
    if (typeof id !== "string")
      throw new CodexError("invalid_option", `A conversation id is a string, not ${typeof id}.`);
    return {
      ...handleOf(id, { conversations, profiles, log, local, spans: spansOf(id) }),
      diagnostics: (note, how = {}) =>
        conversations.read(id, ({ calls, claim }) => {
          const lease: DiagnosticsParts["lease"] = async ({ branch }, signal) =>
            branch
              ? supervised.pool.lease(undefined, { signal })
              : servers.lease((await profiles.resolve(calls, [], signal)).server, undefined, signal);
          return diagnose({ calls, claim, approvals, trajectory, lease }, note, how);
        }),
    };
  };
  const request: Codex["request"] = async (method, ...rest) => {
    const { codex: leased, release } = await servers.lease(server, undefined, rest[1]?.signal);
    return leased.request(method, ...rest).finally(release);
  };
  return {
    conversation,
    continueAsBranch: async (threadId, id = `branch:${threadId}`, limits = {}) =>
      conversation(await branches.open(threadId, id, limits)),
    supervisor,
    conversations: () => conversations.ids(),
    question: (id) => decisions.get(id)?.question,
    async decide(id, decision) {
      if (!DECISIONS.includes(decision))
        throw new CodexError("invalid_option", `A decision is one of ${DECISIONS.join(", ")}.`);
      return conversations.settle(id, { decision });
    },
    async answer(id, reply) {
      if (typeof reply !== "string") checkKinds({ reply: reply ?? null }, { reply: "object" });
      return conversations.settle(id, { reply });
    },
    request,
    trajectory() {
      if (!trajectory)
        throw new CodexError("invalid_option", "No trajectory is kept. Set the option trajectory to true.");
      return trajectory.export();
    },
    async drain({ timeoutMs = 30_000 } = {}) {
      checkKinds({ timeoutMs: timeoutMs || undefined }, { timeoutMs: "limit" });
      await settlesWithin(timeoutMs, conversations.drain());
      await close();
    },
    close,
    [Symbol.asyncDispose]: close,
  };
}

function defaultSettings(hostIsAsked: boolean): Selected {
  const approvalPolicy = hostIsAsked ? "on-request" : "never";
  return { sandbox: "read-only", approvalPolicy, approvalsReviewer: "user", queueMode: "steer", lightweight: false };
}

async function check(options: BridgeOptions): Promise<void> {
  checkOptions(options, BRIDGE_OPTIONS, "createBridge");
  // A hook under a wrong name would guard nothing.
  checkOptions(options.hooks ?? {}, HOOKS);
  if (typeof options.workspace === "string") existingFolder("workspace", options.workspace);
  await checkSettings(pickOptions<Settings>(options, SETTINGS));
  const { visibleReplies = "automatic" } = options;
  if (visibleReplies !== "automatic" && visibleReplies !== "message_tool") {
    throw new CodexError("invalid_option", `visibleReplies is "${visibleReplies}". Use automatic or message_tool.`);
  }
  refuseMisspelt("A host", options.host ?? {}, HOST_FUNCTIONS);
}
