// The developer instructions are the host's own, then our notes in a tag. Codex keeps no settings of ours with a
// thread, so the notes are also where a resume or a fork finds the thread's limits on reads.
import type { ReadLimits } from "@codex-harness/protocol";
import type { Link } from "../link/link.js";
import { type RolloutLine, rolloutLines } from "../rollout/lines.js";

/** The key, among a thread's options, that marks it as a review's. */
export const REVIEW: unique symbol = Symbol("review");

export interface Notes extends ReadLimits {
  /** Whether the thread has read code that nobody trusts. */
  review?: boolean;
  isolated?: boolean;
  /** Whether no command can leave the sandbox. */
  sealed?: boolean;
  /** How to find the host's tools. */
  tools?: string;
}

/** What the model is to be told. */
export interface Briefing {
  /** Absent when the host has given none, and what the model has is left alone. */
  instructions: string | undefined;
  notes: Notes;
}

/** What it has been told. */
export interface Told {
  /** The last that are known to be the host's. */
  instructions?: string;
  notes: Notes;
  /** What it has in view: since the last compaction, and not replaced. Absent while Codex has yet to tell it. */
  inView?: { instructions: Set<string>; notes: string };
}

const [OPEN, CLOSE] = ["<host_notes>\n", "\n</host_notes>"];
const LIMITS = "Limits in force: ";
const TOOLS = "Tools: ";
const CHANGED = "The host has changed its instructions. These take the place of its earlier ones.";
const ISOLATED = [
  "Commands can read the workspace, the system and the toolchains on PATH, and can write to $TMPDIR.",
  "The host's other files, its credentials, untracked .env files and most variables are hidden, and look missing, empty or forbidden.",
  "If the task needs one, say so and name the option that the host can set: sandbox.readableRoots for a path, passEnv for a variable, or isolate: false for all",
  "(on the command line --read-dir, --pass-env and --no-isolate).",
].join(" ");
const SEALED = "No command can leave the sandbox, so do not ask for escalated permissions.";

function render({ review, isolated, sealed, tools, denyRead, readableRoots }: Notes): string {
  const limits = {
    review,
    isolated: isolated || undefined,
    denyRead: denyRead?.length ? denyRead : undefined,
    readableRoots,
  };
  // A path must not be able to open or close the tag.
  const record = LIMITS + JSON.stringify(limits).replaceAll("<", "\\u003c");
  return (
    OPEN + [isolated && ISOLATED, sealed && SEALED, tools && TOOLS + tools, record].filter(Boolean).join("\n") + CLOSE
  );
}

const BLANK = render({});

export const hasNotes = (notes: Notes): boolean => render(notes) !== BLANK;

export function developerInstructions({ instructions, notes }: Briefing): string | undefined {
  return hasNotes(notes) ? [instructions, render(notes)].filter(Boolean).join("\n\n") : instructions;
}

/** Only a tag at the very end is ours. A skill's description, which anybody may write, comes inside a tag of Codex's. */
function split(text: string): { instructions: string; block?: string; notes?: Notes } {
  const at = text.endsWith(CLOSE) ? text.lastIndexOf(OPEN) : -1;
  const lines = text.slice(at).split("\n");
  const after = (label: string): string | undefined =>
    lines.find((line) => line.startsWith(label))?.slice(label.length);
  try {
    if (at < 0) return { instructions: text };
    const notes = { ...JSON.parse(after(LIMITS) ?? ""), sealed: lines.includes(SEALED), tools: after(TOOLS) };
    return { instructions: text.slice(0, at).replace(/\n\n$/, ""), block: text.slice(at), notes };
  } catch {
    return { instructions: text };
  }
}

export async function readTold(link: Link, rolloutPath: string): Promise<Told> {
  const told: Told = { notes: {} };
  let inView = { instructions: new Set<string>(), notes: BLANK };
  // After an explicit statement, an older text that is the same as a new one has been overruled.
  let isStated = false;
  const hear = ({ role, content }: NonNullable<RolloutLine["payload"]> = {}): void => {
    if (role !== "developer" || !Array.isArray(content)) return;
    for (const [at, part] of content.entries()) {
      const { instructions, block, notes } = split(part.text ?? "");
      if (block && notes) [inView.notes, told.notes] = [block, notes];
      if (content[at - 1]?.text === CHANGED || (block && instructions)) {
        [inView.instructions, told.instructions, isStated] = [new Set([instructions]), instructions, true];
      } else if (!isStated && !block) inView.instructions.add(instructions);
    }
  };
  for await (const { type, payload } of rolloutLines(link, rolloutPath)) {
    if (type === "response_item") hear(payload);
    if (type === "turn_context") told.inView = inView;
    if (type !== "compacted") continue;
    [inView, told.inView, isStated] = [{ instructions: new Set(), notes: BLANK }, undefined, false];
    const kept = payload?.replacement_history;
    if (Array.isArray(kept)) kept.forEach(hear);
    if (inView.notes !== BLANK) told.inView = inView;
  }
  return told;
}

const limitsOf = ({ isolated, denyRead, readableRoots }: Notes): string =>
  render({ isolated, denyRead, readableRoots });

/** Whether the thread's file lacks limits that the host has named, or has some that it has dropped. */
export function changesLimits({ notes }: Briefing, told: Told): boolean {
  const named = [notes, told.notes].some(({ denyRead, readableRoots }) => denyRead?.length || readableRoots);
  return named && limitsOf(notes) !== limitsOf(told.notes);
}

/** Codex reads the instructions of a resume or a fork only after a compaction, so what is new goes into the history. */
export async function tell(link: Link, threadId: string, briefing: Briefing, told: Told): Promise<Told> {
  const { instructions, notes } = briefing;
  const { inView } = told;
  const block = render(notes);
  const isKnown =
    instructions === undefined || inView?.instructions.has(instructions) || (!instructions && !told.instructions);
  const texts = [
    ...(inView && !isKnown ? [CHANGED, instructions] : []),
    ...((inView ? inView.notes !== block : changesLimits(briefing, told)) ? [block] : []),
  ];
  if (texts.length > 0) {
    const content = texts.map((text) => ({ type: "input_text", text: text ?? "" }));
    await link.connection.request("thread/inject_items", {
      threadId,
      items: [{ type: "message", role: "developer", content }],
    });
  }
  const known = instructions === undefined ? (inView?.instructions ?? new Set<string>()) : new Set([instructions]);
  return { instructions: instructions ?? told.instructions, notes, inView: { instructions: known, notes: block } };
}
