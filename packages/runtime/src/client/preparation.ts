import { randomUUID } from "node:crypto";
import { abortError, existingFolder, mergeConfig, nestConfig, unlessAborted } from "@codex-harness/internal";
import type { CodexError } from "@codex-harness/protocol";
import { splitSecrets } from "@codex-harness/transport/internal";
import { Confinement, type Plan } from "../confinement/confinement.js";
import { isIsolated, TENANT, type WithTenant } from "../confinement/options.js";
import { type Settings, serverSettings } from "../confinement/settings.js";
import { siteOf } from "../confinement/site.js";
import { ACTOR } from "../guards/duty.js";
import { Guards } from "../guards/guards.js";
import type { Link } from "../link/link.js";
import { resolveSandbox } from "../sandbox/resolve.js";
import { type Briefing, developerInstructions, hasNotes, type Notes, REVIEW } from "../thread/briefing.js";
import { checkHostParams, newerFields } from "../thread/host-params.js";
import { type Opening, type OpeningMethod, refuseOwnProfile } from "../thread/opening.js";
import { openingParams, type ThreadOptions, type WithActor } from "../thread/options.js";
import { Toolbox, toolGuidance } from "../tools/toolbox.js";
import { requireValidConfig } from "./login.js";
import type { Recalled } from "./recall.js";
import { toolFormFor } from "./tool-form.js";

export type Options = ThreadOptions<Opening & { ephemeral?: boolean | null }> & WithTenant;

/** All that a thread is opened with. */
export interface Prepared {
  /** Without its confinement, which may differ from turn to turn. */
  params: Opening;
  plan: Plan;
  confinement: Confinement;
  briefing: Briefing;
  toolbox?: Toolbox;
  guards: Guards;
  checkLogin(): Promise<void>;
}

interface Circumstances {
  method: OpeningMethod;
  recalled?: Recalled;
  /** The private folder that the thread has already. */
  scratch?: string;
  /** Rejects if there is no login. */
  checkLogin(signal?: AbortSignal): Promise<void>;
}

export async function prepare(
  link: Link,
  options: Options,
  { method, recalled, scratch, checkLogin }: Circumstances,
): Promise<Prepared> {
  const { connection, local } = link;
  const { signal, tools = [], isolate, passEnv, [TENANT]: tenant } = options;
  const wait = <Value>(work: Promise<Value>): Promise<Value> => unlessAborted("Opening the thread", signal, work);
  await checkHostParams(connection.protocol, method, options.params);
  const newer = await newerFields(method, options);
  const params = {
    ...openingParams(options),
    ...(newer && { newer }),
    cwd: options.cwd !== undefined && local ? existingFolder("cwd", options.cwd) : options.cwd,
  };
  const cwd = params.cwd ?? recalled?.cwd;
  // With no folder known, the first turn makes up for it.
  const sandbox = resolveSandbox({ thread: options.sandbox }, { cwd: cwd ?? "/", local, isolate });
  const isolated = isIsolated(options, sandbox);
  if (isolated || sandbox.readableRoots) refuseOwnProfile(options.params);
  const guards = new Guards(link, options, params.approvalPolicy);
  const [, ofServer] = await wait(
    Promise.all([checkLogin(signal), serverSettings(connection, cwd), isolated && siteOf(link)]),
  );
  const settings: Settings = nestConfig({ ...ofServer }, splitSecrets(link.launch?.config).secret, params.config);
  const toolboxOf = async (): Promise<Toolbox> =>
    new Toolbox(tools, options.toolNamespace, await toolFormFor(link, params.model ?? settings.model, recalled));
  const toolbox = (options as WithActor)[ACTOR]?.toolbox ?? (tools.length > 0 ? await wait(toolboxOf()) : undefined);
  // A newer Codex would begin a turn without the tools of an MCP server that takes over a second to start.
  const waitsForMcp = Object.keys(settings.mcp_servers ?? {}).length > 0 && {
    mcp_optional_startup_grace_ms: settings.mcp_optional_startup_grace_ms ?? 0,
  };
  params.config = mergeConfig(toolbox?.config, waitsForMcp || undefined, params.config);

  const mayEscalate = !tenant && Boolean(options.approve) && params.approvalPolicy !== "never";
  const { denyRead, readableRoots } = sandbox;
  const notes: Notes = {
    review: REVIEW in options || recalled?.told.notes.review,
    isolated,
    sealed: Boolean(denyRead?.length) || (isolated && !mayEscalate),
    // The bridge gives its limits each time, and tells the model of the tools in its own words.
    ...(!tenant && { denyRead, readableRoots }),
    ...(!(ACTOR in options) && { tools: toolbox ? toolGuidance(toolbox) : recalled?.told.notes.tools }),
  };
  const own = nestConfig(params.config) as Settings;
  // Our notes take the place of the setting, so they must bring its text along.
  const standing =
    own.developer_instructions ??
    recalled?.told.instructions ??
    (hasNotes(notes) ? settings.developer_instructions : undefined);
  const raw = options.params?.developerInstructions ?? undefined;
  const briefing = {
    instructions: raw === undefined ? (options.instructions ?? standing ?? undefined) : undefined,
    notes,
  };
  params.developerInstructions = developerInstructions({ instructions: raw ?? briefing.instructions, notes });

  const name = tenant?.name ?? scratch ?? randomUUID();
  const confinement = new Confinement(link, { isolate, passEnv, tenant, mayEscalate, settings, scratch: name });
  const planning = confinement.plan(sandbox, cwd);
  try {
    const plan = await wait(planning);
    const { hooks } = nestConfig(link.launch?.config, params.config) as { hooks?: Record<string, unknown> };
    await guards.open(hooks, (options as WithActor)[ACTOR]?.answerTimeoutMs ?? link.answerTimeoutMs);
    params.config = mergeConfig(params.config, guards.config);
    if (signal?.aborted) throw abortError("Opening the thread", signal);
    return { params, plan, confinement, briefing, toolbox, guards, checkLogin };
  } catch (error) {
    guards.close();
    if (!scratch) void planning.catch(() => {}).then(() => confinement.abandon());
    // A mistake in the settings also keeps the skills from being listed.
    if ((error as CodexError).code === "containment_failed")
      await requireValidConfig(
        { request: connection.request.bind(connection), codexHome: link.codexHome },
        cwd,
        signal,
      );
    throw error;
  }
}
