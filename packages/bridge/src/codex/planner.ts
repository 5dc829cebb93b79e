import { existingFolder, unlessAborted } from "@codex-harness/internal";
import type { Codex, Tool } from "@codex-harness/runtime";
import { isWithin, mergeConfig, nestConfig } from "@codex-harness/runtime/internal";
import { isolate } from "../profile/isolation.js";
import type { TurnProfile } from "../profile/profiles.js";
import { compose, type Prompt } from "../prompt/compose.js";
import type { ActiveTurn } from "../state/active-turn.js";
import type { Binding } from "../state/binding.js";
import { heartbeatTool, messageTool } from "../tools/built-in.js";
import { Toolbox } from "../tools/toolbox.js";
import type { ModelChoice } from "./model-choice.js";
import type { CodexParts, ThreadOwner } from "./parts.js";
import type { ThreadPlan } from "./thread-setup.js";

const CODEX_CHOOSES: ModelChoice = { model: undefined, effort: undefined };

export function toolboxOf(tools: Tool[], { toolNamespace, visibleReplies }: CodexParts["threads"]): Toolbox {
  return new Toolbox(
    tools,
    visibleReplies === "message_tool" ? [heartbeatTool, messageTool] : [heartbeatTool],
    toolNamespace,
  );
}

export function warnOfExposedStore(
  { log }: Pick<ThreadOwner["calls"], "log">,
  storeFolder: string | undefined,
  cwd: string,
): void {
  if (!storeFolder || !isWithin(cwd, storeFolder)) return;
  log.warnOnce(
    `The store ${storeFolder} lies inside cwd, so the agent can read every conversation. Set isolate, or move it.`,
  );
}

/** Works out from a profile what one conversation's next turn needs of its thread. */
export class Planner {
  readonly #parts: CodexParts;
  readonly #calls: ThreadOwner["calls"];
  #tools: { given: Tool[]; toolbox: Toolbox } | undefined;

  constructor(parts: CodexParts, calls: ThreadOwner["calls"]) {
    this.#parts = parts;
    this.#calls = calls;
  }

  async plan(
    codex: Codex,
    profile: TurnProfile,
    { branch }: Binding,
    turn: ActiveTurn,
  ): Promise<{ plan: ThreadPlan; prompt: Prompt }> {
    const { models, threads, supervised, storeFolder } = this.#parts;
    const calls = this.#calls;
    const { conversationId, kind, sender, signal } = turn;
    const { cwd, tools } = profile;
    if (codex.pid !== undefined) existingFolder("cwd", cwd);
    if (!profile.isolation && !this.#tools) warnOfExposedStore(calls, storeFolder, cwd);
    const inConfig = nestConfig(profile.config) as {
      model?: string;
      model_reasoning_effort?: string;
      service_tier?: string;
    };
    const {
      model = inConfig.model,
      effort = inConfig.model_reasoning_effort,
      serviceTier = inConfig.service_tier,
    } = profile.settings;
    const choice = branch
      ? CODEX_CHOOSES
      : await unlessAborted("The turn", signal, models.resolve(codex, { model, effort, serviceTier }));
    const settings = { ...profile.settings, ...choice };
    const sources = { ...profile.prompt, ...threads, tools, model: settings.model };
    const prompt = await compose(
      calls,
      sources,
      { conversationId, kind, sender, lightweight: settings.lightweight },
      signal,
    );
    const { sandbox, config } = isolate(profile, [codex.codexHome, ...(storeFolder ? [storeFolder] : [])]);
    if (this.#tools?.given.length !== tools.length || this.#tools.given.some((one, at) => one !== tools[at])) {
      this.#tools = { given: [...tools], toolbox: toolboxOf(tools, threads) };
    }
    const serverConfig = (branch ? supervised.options : profile.server).config;
    const plan = {
      cwd,
      settings,
      sandbox,
      serverConfig,
      instructions: prompt.thread,
      config: mergeConfig(profile.config, config),
      toolbox: this.#tools.toolbox,
    };
    return { plan, prompt };
  }
}
