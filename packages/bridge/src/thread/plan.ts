import { existsSync } from "node:fs";
import { join } from "node:path";
import { fingerprint, unlessAborted } from "@codex-harness/internal";
import type { ThreadResumeParams } from "@codex-harness/protocol";
import type { Codex, GuardOptions, ThreadOptions } from "@codex-harness/runtime";
import { catalogLacks, detailOf, diskOf, mergeConfig, nestConfig, TENANT } from "@codex-harness/runtime/internal";
import type { BridgeOptions, TurnContext } from "../api/options.js";
import type { Ledger } from "../ledger/ledger.js";
import type { TurnProfile } from "../profile/profiles.js";
import type { Selected } from "../profile/settings.js";
import { compose, type Prompt } from "../prompt/compose.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import type { Toolbox } from "../tools/toolbox.js";
import { foldersIn } from "./homes.js";
import type { ModelChoices } from "./model-choice.js";
import type { Servers } from "./servers.js";
import type { Supervised } from "./supervised.js";

/** What a bridge has for reaching Codex. */
export interface CodexAccess {
  servers: Servers;
  supervised: Supervised;
  models: ModelChoices;
  guards: GuardOptions;
  threads: Required<Pick<BridgeOptions, "toolNamespace" | "visibleReplies" | "replaceThreads" | "maxSeedBytes">> &
    Pick<BridgeOptions, "turnTimeoutMs" | "stallMs">;
}

/** A claimed conversation, and its way to the host. */
export interface Owned {
  ledger: Ledger;
  calls: HostCalls;
}

export type OpenOptions = ThreadOptions<Pick<ThreadResumeParams, "serviceTier" | "personality">>;

/** What a turn needs of its thread. */
export interface ThreadPlan {
  /** When it differs, the thread has to be opened again. */
  key: string;
  options: OpenOptions & { cwd: string };
  settings: Selected;
  prompt: Prompt;
  toolbox: Toolbox;
  /** Where messages' files go. */
  filesFolder: string;
}

export async function planThread(
  { models, threads, guards }: CodexAccess,
  { ledger, calls }: Owned,
  { codex, profile, toolbox: tools }: { codex: Codex; profile: TurnProfile; toolbox: Toolbox },
  { signal, ...context }: Omit<TurnContext, "lightweight"> & { signal: AbortSignal },
): Promise<ThreadPlan> {
  const inConfig = nestConfig(profile.config) as Record<string, string | undefined>;
  const { model = inConfig.model, effort = inConfig.model_reasoning_effort } = profile.settings;
  const { serviceTier = inConfig.service_tier, lightweight } = profile.settings;
  const choice = ledger.state.branch
    ? { model: undefined, effort: undefined }
    : await unlessAborted("The turn", signal, models.resolve(codex, { model, effort, serviceTier }));
  const settings = { ...profile.settings, ...choice };
  const toolbox = tools.formFor({
    stored: (ledger.state.thread ?? ledger.state.job?.trial?.original)?.tools,
    isForeign: await unlessAborted("The turn", signal, catalogLacks(codex, settings.model)),
    isHeartbeat: context.kind === "heartbeat",
  });
  const sources = { ...profile.prompt, ...threads, ...toolbox.form, tools: profile.tools, model: settings.model };
  const prompt = await compose(calls, sources, { ...context, lightweight }, signal);

  const { folder: name = "", thread } = ledger.state;
  const folder = join(foldersIn(codex.codexHome), name);
  const [cwd, filesFolder] = [profile.cwd ?? join(folder, "work"), join(folder, "files")];
  const disk = await diskOf(codex);
  for (const path of profile.cwd ? [filesFolder] : [filesFolder, cwd])
    if (!disk.isOurs || !existsSync(path)) await disk.mkdir(path);
  if (thread?.workedInHostFolder) {
    ledger.apply({ type: "threadChanged", threadId: thread.id, changes: { workedInHostFolder: undefined } });
    const message = `A conversation that worked in the host's folder now works in ${cwd}. Give cwd to choose its folder.`;
    if (!profile.cwd) calls.notify({ type: "workspaceMoved", cwd, message });
  }

  const { isolate, passEnv } = profile;
  const { approvalPolicy, approvalsReviewer } = settings;
  const { mode, denyRead = [], readableRoots } = detailOf(settings.sandbox);
  // The model gets the tool that asks for permissions only when there is somebody to ask.
  const asks = {
    "features.request_permissions_tool": Boolean(calls.host.approve),
    suppress_unstable_features_warning: true,
  };
  const config = mergeConfig(asks, profile.config, { project_doc_max_bytes: lightweight ? 0 : undefined });
  const fixed = { cwd, isolate, passEnv, config, instructions: prompt.thread };
  const { directory } = ledger.store;
  const options = {
    ...{ ...fixed, ...guards, approvalPolicy, approvalsReviewer, signal },
    model: settings.model,
    effort: settings.effort,
    sandbox: settings.sandbox,
    tools: toolbox.all.map(({ tool }) => tool),
    toolNamespace: threads.toolNamespace,
    timeoutMs: threads.turnTimeoutMs,
    stallMs: threads.stallMs,
    params: { serviceTier: settings.serviceTier ?? null, personality: "none" as const },
    [TENANT]: { name, hidden: directory ? [directory] : [], readable: [filesFolder] },
  };
  const key = fingerprint([fixed, mode === "danger-full-access", denyRead, readableRoots, toolbox.fingerprint]);
  return { key, options, settings, prompt, toolbox, filesFolder };
}
