import type { ReviewerOptions } from "./options.js";
import type { Reviewer } from "./reviewer.js";

/** Starts a contained Codex that needs nobody to answer it. If any step fails, no process is left. */
export async function startReviewer(options: ReviewerOptions = {}): Promise<Reviewer> {
  // Loaded on demand, since most hosts have no reviewer.
  return (await import("./launch.js")).launchReviewer(options);
}
