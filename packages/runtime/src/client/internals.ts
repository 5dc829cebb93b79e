// What the other packages may do with a connection beyond its public methods.
import type { Disk } from "../confinement/disk.js";
import { siteOf } from "../confinement/site.js";
import type { Codex } from "./codex.js";
import { recall } from "./recall.js";

/** The files that a server sees: through our own file system if they are ours, and else through Codex. */
export async function diskOf(codex: Codex): Promise<Disk> {
  return (await siteOf(codex.link)).disk;
}

/** Removes the private temporary folder of the tenant with this name. */
export async function removeScratch(codex: Codex, name: string): Promise<void> {
  await (await siteOf(codex.link)).scratches.remove(name);
}

/** Whether a stored thread is a reviewer's, or a review's on the terminal UI. */
export async function isReview(codex: Codex, threadId: string): Promise<boolean> {
  return (await recall(codex.link, threadId, undefined)).told.notes.review === true;
}
