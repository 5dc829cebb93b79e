import { AsyncLocalStorage } from "node:async_hooks";
import { join } from "node:path";
import {
  checkOptions,
  existingFolder,
  Log,
  pickOptions,
  redactor,
  refuseMisspelt,
  settlesWithin,
} from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Codex, ConnectOptions, GuardOptions, ThreadHooks } from "@codex-harness/runtime";
import {
  CONNECT_OPTIONS,
  diskOf,
  GUARD_OPTIONS,
  relayedEvents,
  THREAD_HOOKS,
  Tracing,
} from "@codex-harness/runtime/internal";
import { Supervisor } from "@codex-harness/supervision/internal";
import type { Bridge } from "./api/bridge.js";
import type { Conversation } from "./api/conversation.js";
import { HOOKS } from "./api/hooks.js";
import { HOST_FUNCTIONS } from "./api/host.js";
import { BRIDGE_OPTIONS, type BridgeOptions, PROFILE, type Profile, SETTINGS } from "./api/options.js";
import type { Settings } from "./api/settings.js";
import { Branches } from "./branches/branches.js";
import { Fitness } from "./capacity/fitness.js";
import { Outages } from "./capacity/outages.js";
import { Places } from "./capacity/places.js";
import { diagnose, type Subject } from "./diagnostics/diagnostics.js";
import { type Door, handleOf, outputOf, storedState } from "./handle.js";
import { Hosting } from "./hosting.js";
import { every, forgetIdle, listed, settleDecision } from "./operating.js";
import { Approvals, DECISIONS } from "./people/approvals.js";
import { Decisions } from "./people/decisions.js";
import { checkedReply } from "./people/questions.js";
import { Profiles } from "./profile/profiles.js";
import { checkSettings, requireIsolable, type Selected, select } from "./profile/settings.js";
import { isFourMethodStore } from "./store/legacy/four-methods.js";
import { ownHome } from "./store/own-home.js";
import { memoryStore } from "./store/sqlite/store.js";
import { BlockingCalls } from "./telemetry/blocking.js";
import { HostCalls } from "./telemetry/host-calls.js";
import { Metrics } from "./telemetry/metrics.js";
import { SecretAnswers } from "./telemetry/secret-answers.js";
import { ConversationSpans } from "./telemetry/spans.js";
import { Trajectory } from "./telemetry/trajectory.js";
import { Erasures } from "./thread/erasures.js";
import { foldersIn, Homes } from "./thread/homes.js";
import { ModelChoices } from "./thread/model-choice.js";
import { Servers } from "./thread/servers.js";
import { Supervised } from "./thread/supervised.js";
import { Toolbox } from "./tools/toolbox.js";
import type { Services } from "./turn/services.js";

/** How long a close waits for conversations before it ends the servers regardless. */
const STOP_GRACE_MS = 6000;
const ERASURES_EVERY_MS = 5000;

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
  const { steerQuietMs = 500, deliveryTimeoutMs = 60_000, allowAlwaysMs = 3_600_000, retry = true } = options;
  const { codex: server = {}, turnTimeoutMs, stallMs, retainMs = Infinity, isolate } = options;
  const local = server.url === undefined;
  // Another machine has other folders.
  const cwd = local && options.cwd !== undefined ? existingFolder("cwd", options.cwd) : options.cwd;

  const logger = options.logger ?? server.logger;
  const log = new Log(logger, redactor(process.env, server, options.supervision));
  const [secrets, blocking] = [new SecretAnswers(), new BlockingCalls()];
  const onTrajectory = host.onTrajectory?.bind(host);
  const trajectory = options.trajectory || onTrajectory ? new Trajectory(log, secrets, onTrajectory) : undefined;
  const tracer = options.tracer ?? server.tracer;
  const tracing = tracer && (await Tracing.load(tracer));
  const hostSide = { host, hooks, hookTimeoutMs, logger, redact: log.redact, secrets, blocking };

  const settings = select(defaultSettings(Boolean(host.approve ?? host.elicit)), options);
  const guards = pickOptions<GuardOptions>(options, GUARD_OPTIONS);
  const hasHooks = relayedEvents({ ...guards, hooks, approve: host.approve }, settings.approvalPolicy).length > 0;
  const places = new Places(options.maxConcurrentTurns ?? Infinity, () => hosting.onRoomChanged());
  const homes = store.isShared && places.count > 0 ? new Homes() : undefined;
  const servers = new Servers({ pool: options.pool, homes, hasHooks, logger: options.logger, tracer, trajectory });
  servers.check(server);
  // It refuses now what would fail every turn.
  new Toolbox(options.tools ?? [], toolNamespace, visibleReplies);
  const withServer = async <Value>(work: (codex: Codex) => Promise<Value>, signal?: AbortSignal): Promise<Value> => {
    const { codex, release } = await servers.lease(server, undefined, signal);
    return work(codex).finally(release);
  };
  const trial = {
    isolate,
    sandbox: settings.sandbox,
    hooks: pickOptions<ThreadHooks>(hooks, THREAD_HOOKS),
    params: { ephemeral: true },
  };
  const openThread = (): Promise<void> =>
    withServer(async (codex) => {
      const empty = join(foldersIn(codex.codexHome), "check");
      if (!cwd) await (await diskOf(codex)).mkdir(empty);
      await (await codex.startThread({ ...trial, cwd: cwd ?? empty })).close();
    });

  const supervision = options.supervision && pickOptions<ConnectOptions>(options.supervision, CONNECT_OPTIONS);
  const supervisionPool = supervision && servers.single(supervision);
  const decisions = new Decisions(answerTimeoutMs);
  const retryForMs = retry === false ? 0 : ((retry === true ? undefined : retry.forMs) ?? 3_600_000);
  const services: Services = {
    ...{ store, servers, guards, decisions, places, steerQuietMs, deliveryTimeoutMs, answerTimeoutMs },
    supervised: new Supervised(supervisionPool, supervision),
    models: new ModelChoices(),
    threads: { toolNamespace, visibleReplies, replaceThreads, maxSeedBytes, turnTimeoutMs, stallMs },
    profiles: new Profiles({ ...pickOptions<Profile>(options, PROFILE), cwd }, settings, options.profile, log),
    approvals: new Approvals(decisions, allowAlwaysMs),
    suspects: new Places(1),
    outages: new Outages(),
    fitness: new Fitness(openThread),
    metrics: options.meter && new Metrics(options.meter, () => hosting.health()),
    rules: { retryForMs, replaceThreads, tellsEnds: host.onOutcome !== undefined },
    inOwnContext: AsyncLocalStorage.snapshot(),
    callsOf: (id) => new HostCalls(id, { ...hostSide, spans: tracing && new ConversationSpans(tracing, id) }),
  };
  const hosting: Hosting = new Hosting(services, log);
  const door: Door = { hosting, services, blocking, log, local };
  const branches = new Branches({
    supervised: services.supervised,
    async *states() {
      for await (const { id } of listed(store, {})) yield [id, await storedState(services, id)];
    },
    run: async (id, body, held) =>
      outputOf(hosting.result(id, (await hosting.post(id, () => ({ body }), { held })).token)),
  });
  const supervisor =
    supervisionPool && new Supervisor(supervisionPool, { ...options.supervision, guardArchive: branches.guardArchive });

  const chores: (() => Promise<unknown>)[] = [];
  let [closing, isStoreOpen]: [Promise<void> | undefined, boolean] = [undefined, false];
  const shutDown = async (): Promise<void> => {
    services.fitness.close();
    services.metrics?.close();
    const [stopped, ...choresEnded] = [hosting.stop(), ...chores.map((end) => end())];
    // A conversation that waits for the store or the host must not keep the servers running.
    await settlesWithin(STOP_GRACE_MS, stopped);
    await Promise.all([servers.close(), supervisor?.close()]);
    await stopped;
    await hosting.close().finally(() => homes?.close());
    await Promise.all(choresEnded);
    if (isStoreOpen) await store.close();
  };
  const close = (): Promise<void> => (closing ??= shutDown());
  try {
    if (local) homes?.hold(server.codexHome ?? ownHome());
    await hosting.open();
    const { id: storeId } = await store.open();
    isStoreOpen = true;
    const erasures = new Erasures(store, servers, server);
    if (places.count > 0)
      chores.push(every(ERASURES_EVERY_MS, "Erasing forgotten threads", log, () => erasures.catchUp(storeId)));
    const retainEveryMs = Math.min(Math.max(retainMs / 10, 100), 600_000);
    if (retainMs < Infinity)
      chores.push(every(retainEveryMs, "Forgetting idle conversations", log, () => forgetIdle(door, retainMs)));
    if (options.pool?.prestart && places.count > 0) await servers.prestart(server);
  } catch (error) {
    await close();
    throw error;
  }

  const conversation = (id: string): Conversation => {
    if (typeof id !== "string")
      throw new CodexError("invalid_option", `A conversation id is a string, not ${typeof id}.`);
    const { approvals, supervised, profiles } = services;
    const subject = (calls = services.callsOf(id)): Subject => ({
      ...{ calls, approvals, trajectory },
      state: () => hosting.flush(id).then(() => storedState(services, id)),
      records: (query) => store.records(id, query),
      lease: async ({ branch }, signal) =>
        branch
          ? supervised.pool.lease(undefined, { signal })
          : servers.lease((await profiles.resolve(calls, [], signal)).server, undefined, signal),
    });
    return { ...handleOf(id, door), diagnostics: (note, how = {}) => diagnose(subject(), note, how) };
  };
  return {
    conversation,
    continueAsBranch: async (threadId, id = `branch:${threadId}`, limits = {}) =>
      conversation(await branches.open(threadId, id, limits)),
    supervisor,
    async conversations() {
      const ids: string[] = [];
      for await (const { id } of listed(store, {})) ids.push(id);
      return ids;
    },
    async *list(filter = {}) {
      checkOptions(filter, { state: "string" }, "list");
      yield* listed(store, filter);
    },
    health: () => hosting.health(),
    question: (id) => decisions.get(id)?.question,
    async decide(id, decision, by) {
      if (!DECISIONS.includes(decision))
        throw new CodexError("invalid_option", `A decision is one of ${DECISIONS.join(", ")}.`);
      return settleDecision(door, id, { decision }, by);
    },
    answer: async (id, reply, by) => settleDecision(door, id, { reply: checkedReply(reply) }, by),
    request: (method, ...rest) => withServer((codex) => codex.request(method, ...rest), rest[1]?.signal),
    trajectory() {
      if (!trajectory)
        throw new CodexError("invalid_option", "No trajectory is kept. Set the option trajectory to true.");
      return trajectory.export();
    },
    async drain(limits = {}) {
      checkOptions({ ...limits, timeoutMs: limits.timeoutMs || undefined }, { timeoutMs: "limit" }, "drain");
      await settlesWithin(limits.timeoutMs ?? 30_000, hosting.drain());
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
  checkOptions(options.hooks ?? {}, HOOKS, "hooks");
  checkOptions(options.supervision ?? {}, { ...CONNECT_OPTIONS, remotes: "array" }, "supervision");
  refuseMisspelt("A host", options.host ?? {}, HOST_FUNCTIONS);
  const { visibleReplies = "automatic", retry = true, store, isolate, sandbox } = options;
  if (typeof retry !== "boolean") {
    checkOptions({ retry }, { retry: "object" });
    checkOptions(retry, { forMs: "limit" }, "retry");
  }
  if (store && (isFourMethodStore(store) || typeof store.join !== "function")) {
    const advice = "Move what it holds with copyStore(yours, fileStore(directory)), and give that as the store.";
    throw new CodexError("invalid_option", `store is no fileStore, memoryStore or postgresStore. ${advice}`);
  }
  if (typeof options.workspace === "string") existingFolder("workspace", options.workspace);
  await checkSettings(pickOptions<Settings>(options, SETTINGS));
  if (isolate && sandbox) requireIsolable(sandbox);
  if (visibleReplies !== "automatic" && visibleReplies !== "message_tool")
    throw new CodexError("invalid_option", `visibleReplies is "${visibleReplies}". Use automatic or message_tool.`);
}
