import { checkDrift, failsOn } from "@codex-harness/drift";
import { PINNED_VERSION } from "@codex-harness/protocol";
import { type Codex, CodexError, type ConnectOptions, connect } from "@codex-harness/runtime";
import { checkSandbox, listHooks, requireLogin, requireValidConfig, willRun } from "@codex-harness/runtime/internal";
import { resolveCodex } from "@codex-harness/transport";
import { machineProblems } from "./machine.js";

const NAMES = ["binary", "version", "config", "login", "sandbox", "hooks", "drift", "machine"] as const;

export interface Check {
  name: (typeof NAMES)[number];
  /** `skipped` means that an earlier failure kept it from running. */
  status: "ok" | "warning" | "failed" | "skipped";
  /** For anything but `ok`, this says how to mend it. */
  message: string;
}

type Verdict = Omit<Check, "name">;
const ok = (message: string): Verdict => ({ status: "ok", message });
const warning = (message: string): Verdict => ({ status: "warning", message });

/** Runs every check that can run. It starts no turn. */
export async function runChecks(options: ConnectOptions, cwd: string): Promise<Check[]> {
  const verdicts = new Map<Check["name"], Verdict>();
  async function check<Value>(name: Check["name"], work: Promise<Value>, judge: (value: Value) => Verdict) {
    try {
      verdicts.set(name, judge(await work));
      return await work;
    } catch (error) {
      if (!(error instanceof CodexError) || options.signal?.aborted) throw error;
      verdicts.set(name, { status: "failed", message: error.message });
      return undefined;
    }
  }

  const { signal } = options;
  await check("machine", machineProblems(), (problems) =>
    problems.length > 0 ? warning(problems.join("\n")) : ok("It has a home, a temporary folder and an init."),
  );
  const codexPath = await check("binary", resolveCodex(options), ok);
  if (codexPath) {
    // With plugins on, Codex would contact the network.
    const starting = connect({ ...options, config: { "features.plugins": false } });
    await using codex = await check("version", starting, describeServer);
    if (codex) await check("config", requireValidConfig(codex, cwd, signal), () => ok("Codex can read it."));
    if (codex && verdicts.get("config")?.status === "ok") {
      await check("login", requireLogin(codex, signal), () => ok("Logged in, or the provider needs no login."));
      await check("sandbox", checkSandbox(codex, cwd, signal), () => ok("Commands run, and writes are refused."));
      await check("hooks", listHooks(codex, cwd, signal), judgeHooks);
    }
    await check("drift", checkDrift({ codexPath, signal }), (report) => {
      if (!failsOn(report)) return ok(`Nothing that breaks against the pinned ${PINNED_VERSION}.`);
      const { breaking, widened } = report.counts;
      const mend = `Run "codex-harness drift" to see if they reach you, or install @openai/codex@${PINNED_VERSION}.`;
      return warning(`${breaking} breaking and ${widened} widened changes. ${mend}`);
    });
  }
  const skipped: Verdict = { status: "skipped", message: "Mend the failure above first." };
  // The config has a row only when it keeps other checks from running.
  const shown = NAMES.filter((name) => name !== "config" || verdicts.get(name)?.status === "failed");
  return shown.map((name) => ({ name, ...(verdicts.get(name) ?? skipped) }));
}

function describeServer({ version, codexHome }: Codex): Verdict {
  return ok(`Codex ${version ?? "of an unknown version"}, with the home ${codexHome}`);
}

function judgeHooks({ hooks, problems }: Awaited<ReturnType<typeof listHooks>>): Verdict {
  const dormant = hooks
    .filter((hook) => !willRun(hook))
    .map(
      (hook) => `The ${hook.eventName} hook in ${hook.sourcePath} is ${hook.enabled ? hook.trustStatus : "disabled"}.`,
    );
  if (dormant.length > 0) {
    dormant.push("Codex skips these silently. Trust them with /hooks in Codex, or own them in startReviewer's hooks.");
  }
  const lines = [...problems, ...dormant];
  return lines.length > 0 ? warning(lines.join("\n")) : ok(hooks.length ? "All hooks are trusted." : "There are none.");
}
