import { type ExecFileOptions, execFile } from "node:child_process";
import { promisify } from "node:util";
import { type Log, messageOf } from "@codex-harness/internal";
import type { ConfigOverrides } from "@codex-harness/transport";

interface CatalogModel {
  slug: string;
  visibility: string;
  upgrade?: { model: string } | null;
}

const LIMITS = { timeout: 10_000, killSignal: "SIGKILL", maxBuffer: 64 * 1024 * 1024, encoding: "utf8" } as const;

/**
 * Settings that mark each offer of a newer model as seen, since the UI would stop to make it.
 * A retired model is left out: the host should learn that it is gone.
 */
export async function declineModelOffers(
  codexPath: string,
  options: Pick<ExecFileOptions, "cwd" | "env" | "signal">,
  log: Log,
): Promise<ConfigOverrides> {
  try {
    const listing = promisify(execFile)(codexPath, ["debug", "models", "--bundled"], { ...options, ...LIMITS });
    listing.child.stdin?.end();
    const { models } = JSON.parse((await listing).stdout) as { models: CatalogModel[] };
    const offers = models.flatMap(({ slug, visibility, upgrade }) =>
      upgrade && visibility === "list" ? [[slug, upgrade.model]] : [],
    );
    return { "notice.model_migrations": Object.fromEntries(offers) };
  } catch (error) {
    log.write("debug", `Codex did not list its models, so its UI may stop to offer one. ${messageOf(error)}`);
    return {};
  }
}
