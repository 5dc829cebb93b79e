import { isDeepStrictEqual } from "node:util";
import { checkOptions, existingFolder, fingerprint, type Log, messageOf, pickOptions } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { ConnectOptions, Tool } from "@codex-harness/runtime";
import { CONNECT_OPTIONS } from "@codex-harness/runtime/internal";
import type { ConfigOverrides } from "@codex-harness/transport";
import { type BridgeOptions, PROFILE, type Profile, SETTINGS } from "../api/options.js";
import type { Settings } from "../api/settings.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { checkSettings, isUnconfined, requireIsolable, type Selected, select } from "./settings.js";

/** What is in force for one turn, grouped by what a change costs. */
export interface TurnProfile {
  /** Another server. */
  server: ConnectOptions;
  /** A new thread. */
  tools: Tool[];
  /** A reopening. */
  /** Absent for a folder of the conversation's own. */
  cwd: string | undefined;
  config: ConfigOverrides | undefined;
  isolate: boolean | undefined;
  passEnv: string[] | undefined;
  /** Mostly nothing. */
  settings: Selected;
  prompt: Pick<Profile, "instructions" | "workspace" | "skills" | "memoryTool">;
}

/** Puts the bridge's defaults, the host's profile and a conversation's settings together. */
export class Profiles {
  readonly #defaults: Profile;
  readonly #settings: Selected;
  readonly #ask: BridgeOptions["profile"];
  readonly #log: Log;

  constructor(defaults: Profile, settings: Selected, ask: BridgeOptions["profile"], log: Log) {
    this.#defaults = defaults;
    this.#settings = settings;
    this.#ask = ask;
    this.#log = log;
  }

  /** Whether code of the host's runs before each turn. */
  get callsHost(): boolean {
    const { instructions, workspace, skills } = this.#defaults;
    return [this.#ask, instructions, workspace, skills].some((one) => typeof one === "function");
  }

  /** Whether these are the bridge's own server settings, and not a profile's. */
  isOwnServer(server: ConnectOptions): boolean {
    return isDeepStrictEqual(server, this.#defaults.codex ?? {});
  }

  /** Names a turn's login and model alike on every host, though each has a home and a binary of its own. */
  providerOf({ server, settings, config }: TurnProfile): string {
    const ofProfile = (["url", "codexHome", "env"] as const).map((name) =>
      server[name] === this.#defaults.codex?.[name] ? null : server[name],
    );
    return fingerprint([ofProfile, server.apiKey, settings.model, config]).slice(0, 16);
  }

  async resolve(calls: HostCalls, layers: (Settings | undefined)[], signal?: AbortSignal): Promise<TurnProfile> {
    const own = await this.#askHost(calls, signal);
    const given = Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
    const {
      cwd,
      tools = [],
      isolate,
      passEnv,
      instructions,
      workspace,
      skills,
      memoryTool,
    }: Profile = { ...this.#defaults, ...given };
    // A thread can have a config of its own, so that rooms which differ only in that share a server.
    const { config, ...ownServer } = own.codex ?? {};
    const server = serverOf(this.#defaults.codex ?? {}, ownServer);
    return {
      server,
      tools,
      // Another machine has other folders.
      cwd: cwd !== undefined && server.url === undefined ? existingFolder("cwd", cwd) : cwd,
      config,
      isolate,
      passEnv,
      settings: select(this.#settings, own, ...layers),
      prompt: { instructions, workspace, skills, memoryTool },
    };
  }

  /** The settings alone, which need no folder. */
  async settings(calls: HostCalls, own: Settings): Promise<Selected> {
    return select(this.#settings, await this.#askHost(calls), own);
  }

  /** Refuses a sandbox that the conversation's turns could not run under. */
  async checkSandbox(calls: HostCalls, sandbox: Selected["sandbox"]): Promise<void> {
    // Tightening must work even while the host's profile fails.
    if (!isUnconfined(sandbox)) return;
    if ((await this.#askHost(calls)).isolate ?? this.#defaults.isolate) requireIsolable(sandbox);
  }

  async #askHost(calls: HostCalls, signal?: AbortSignal): Promise<Profile> {
    const ask = this.#ask;
    if (!ask) return {};
    const profile = await calls.runHook("The profile", signal, async () => {
      try {
        return (await ask(calls.conversationId)) ?? {};
      } catch (cause) {
        throw new CodexError("host_failed", calls.log.redact(`The host's profile failed: ${messageOf(cause)}`), {
          cause,
        });
      }
    });
    checkOptions({ profile }, { profile: "object" });
    checkOptions(profile, PROFILE, "A profile");
    checkOptions(profile.codex ?? {}, CONNECT_OPTIONS, "A profile's codex");
    await checkSettings(pickOptions<Settings>(profile, SETTINGS));
    if (profile.codex?.apiKey) this.#log.hide(profile.codex.apiKey);
    return profile;
  }
}

function serverOf(base: ConnectOptions, given: ConnectOptions): ConnectOptions {
  const own: ConnectOptions = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  // What says where the bridge's own server is, and how to log in to it, must not go to another.
  const { url, token, apiKey, codexPath, codexHome, env, config, ...general } = base;
  if (own.url !== undefined && own.url !== url) return { ...general, ...own };
  if (url !== undefined && own.url === undefined && (own.codexHome || own.codexPath || own.apiKey))
    return { ...general, ...own };
  // A room with a key of its own does not see the bridge's, should the environment hold it.
  const holders =
    own.apiKey && apiKey
      ? Object.entries({ ...process.env, ...env }).filter(([, value]) => value?.includes(apiKey))
      : [];
  const changes = { ...env, ...Object.fromEntries(holders.map(([name]) => [name, undefined])), ...own.env };
  return { ...base, ...own, ...(Object.keys(changes).length > 0 && { env: changes }) };
}
