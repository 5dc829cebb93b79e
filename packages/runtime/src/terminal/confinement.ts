import { randomUUID } from "node:crypto";
import { mergeConfig, nestConfig, pickOptions } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { ConfigOverrides, ServerOptions } from "@codex-harness/transport";
import { SERVER_OPTIONS } from "@codex-harness/transport/internal";
import type { Codex } from "../client/codex.js";
import { connect } from "../client/connect.js";
import { startingNothing } from "../client/warm-up.js";
import { Confinement } from "../confinement/confinement.js";
import { isIsolated } from "../confinement/options.js";
import { type Profile, requireProfile } from "../confinement/profile.js";
import { listSkills } from "../confinement/prompt-files.js";
import { type Settings, serverSettings } from "../confinement/settings.js";
import { CAUTIOUS, CONTAINED, distrust } from "../reviewer/containment.js";
import { containedConfig } from "../reviewer/settings.js";
import { limitsReads, resolveSandbox } from "../sandbox/resolve.js";
import type { LaunchRequest } from "../session.js";
import { developerInstructions } from "../thread/briefing.js";

export interface TerminalConfinement {
  /** The host's settings and ours. */
  config: ConfigOverrides;
  /** Absent where reads are not limited. */
  profile?: Profile;
  /** Removes the private temporary folder. */
  release(): Promise<void>;
}

/** The UI takes only overrides, so a server that lives for a moment is asked what they must be. */
export async function confineTerminal(request: LaunchRequest, cwd: string): Promise<TerminalConfinement> {
  const { kind, isolate, passEnv, instructions, signal, approvalPolicy = "never" } = request;
  const sandbox = resolveSandbox({ thread: request.sandbox }, { cwd, local: true, isolate });
  const isolated = isIsolated(request, sandbox);
  if (!isolated && !sandbox.readableRoots && limitsReads(sandbox)) {
    throw new CodexError("containment_failed", "The PTY launcher cannot honour denyRead with isolate: false.");
  }
  const isReview = kind === "review";
  // With no word on trust, the UI would stop to ask.
  let config = mergeConfig(isReview ? CAUTIOUS : {}, request.config, isReview ? CONTAINED : {}, distrust(cwd), {
    developer_instructions: instructions,
  });
  if (!isReview && !isolated && !limitsReads(sandbox)) return { config, release: async () => {} };

  await using codex = await connect({ ...pickOptions<ServerOptions>(request, SERVER_OPTIONS), config });
  if (isReview) {
    const contained = await containedConfig(codex, { ...request, cwd, config });
    const ofRepo = (await listSkills(codex, cwd, { signal })).filter(({ scope }) => scope === "repo");
    const rules = [...contained.skillRules, ...ofRepo.map(({ path }) => ({ path, enabled: false }))];
    config = mergeConfig(contained.config, { "skills.config": rules });
  }
  const settings: Settings = nestConfig({ ...(await serverSettings(codex, cwd)) }, config);
  const mayEscalate = !isReview && approvalPolicy !== "never";
  const terms = { isolate, passEnv, mayEscalate, settings, scratch: randomUUID(), fixedMode: true };
  const confinement = new Confinement(codex.link, terms);
  const release = (): Promise<void> => confinement.abandon();
  try {
    const { profile, isSealed: sealed, ...plan } = await confinement.plan(sandbox, cwd);
    if (profile) await proveProfile(codex, cwd, profile);
    const told = developerInstructions({
      instructions: settings.developer_instructions ?? undefined,
      notes: { review: isReview || undefined, isolated, sealed },
    });
    return { config: mergeConfig(config, plan.config, { developer_instructions: told }), profile, release };
  } catch (error) {
    await release();
    throw error;
  }
}

/** The UI would not say if a managed policy made it drop the profile. */
async function proveProfile(codex: Codex, cwd: string, { permissions, config }: Profile): Promise<void> {
  const params = { cwd, permissions, config: { ...(await startingNothing(codex, cwd)), ...config }, ephemeral: true };
  requireProfile(permissions, await codex.request("thread/start", params));
}
