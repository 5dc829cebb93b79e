// What waits in a conversation's inbox, what comes next, and what goes to Codex together.
import type { UserInput } from "@codex-harness/protocol";
import type { Sender } from "@codex-harness/runtime";
import { charactersIn, MAX_INPUT_CHARACTERS } from "@codex-harness/runtime/internal";
import type { QueueMode } from "../api/settings.js";
import type { Summary } from "../api/store.js";
import { type Command, isMessage, type Message, needsModel } from "./commands.js";
import type { Job, Queue, Work } from "./state.js";

/** JSON that can neither open a tag nor name a skill. */
export const quoted = (value: unknown): string =>
  JSON.stringify(value).replace(
    /[<>$@\u0085\u2028\u2029]/g,
    (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

export const headingOf = (sender: Sender | undefined): UserInput[] =>
  sender ? [{ type: "text", text: `Message from ${quoted(sender)}:` }] : [];

/** With room for the paths of its files. */
export const sizeOf = ({ input, files = [] }: Pick<Message, "input" | "files">): number =>
  charactersIn(input) + files.length * 2000;

const heldBy = (job: Job | undefined): string[] =>
  job ? [job.token, ...job.batches.flatMap(({ tokens }) => tokens)] : [];
const dueAt = (command: Command): number => (isMessage(command) ? (command.at ?? 0) : 0);

/** The commands that are due and that no job has, in order. */
export function waitingIn({ state, inbox }: Work, now: number): Command[] {
  const held = new Set(heldBy(state.job));
  return inbox.filter((command) => !held.has(command.token) && dueAt(command) <= now);
}

export interface UpNext {
  /** A `sweep` stops a turn that nobody follows. A `finish` ends a job that has its outcome. */
  action: "turn" | "task" | "finish" | "sweep";
  command?: Command;
  at: number;
  /** Whether a host that only posts must leave it to others. */
  needsCodex: boolean;
}

export function upNext(work: Work, now: number): UpNext | undefined {
  const { job, mayRunOn } = work.state;
  if (job?.phase === "ended") return { action: "finish", at: 0, needsCodex: false };
  if (mayRunOn) return { action: "sweep", at: 0, needsCodex: true };
  const inLine = work.inbox.filter(({ type }) => type !== "note");
  const command = job
    ? inLine.find(({ token }) => token === job.token)
    : (inLine.find((one) => dueAt(one) <= now) ?? inLine.toSorted((a, b) => dueAt(a) - dueAt(b))[0]);
  if (!command) return undefined;
  const at = job?.phase === "retrying" ? (job.retry?.at ?? 0) : dueAt(command);
  const isTurn = needsModel(command);
  return { action: isTurn ? "turn" : "task", command, at, needsCodex: isTurn || command.type === "undo" };
}

export const nextAttemptOf = ({ first, next, retryAt = 0 }: Queue): number | undefined =>
  first < next ? retryAt : undefined;

export function summaryOf(work: Work, seen: number, now: number): Summary {
  const { job, decisions, outbox } = work.state;
  const soonest = (...times: (number | undefined)[]): number | undefined => {
    const first = Math.min(...times.map((time) => time ?? Infinity));
    return first < Infinity ? Math.max(first, now) : undefined;
  };
  const isTurn = job && job.phase !== "ended" && work.inbox.some((one) => one.token === job.token && needsModel(one));
  return {
    activity: !isTurn ? "idle" : decisions.length > 0 ? "asking" : job.phase === "retrying" ? "retrying" : "running",
    held: job?.batches.flatMap(({ tokens }) => tokens) ?? [],
    seen,
    runAt: soonest(upNext(work, now)?.at, nextAttemptOf(outbox.end)),
    deliverAt: soonest(nextAttemptOf(outbox.reply)),
  };
}

const modeOf = (message: Message, fallback: QueueMode): QueueMode =>
  message.settings || message.failedIn ? "followup" : (message.queueMode ?? fallback);

/** A turn has one sender. */
const maySharePlace = (first: Message, other: Message): boolean =>
  !first.settings && first.sender?.id === other.sender?.id;

/** The messages at the head of the line. One that was sent after a task, such as a reset, is meant for after it. */
function leadingMessages(work: Work, now: number): Message[] {
  const line = waitingIn(work, now).filter(({ type }) => type !== "note");
  const end = line.findIndex((command) => !isMessage(command));
  return (end < 0 ? line : line.slice(0, end)) as Message[];
}

/** The messages that join `first` as its turn begins. */
export function sharingWith(first: Message, work: Work, queueMode: QueueMode, now: number): Message[] {
  const mode = modeOf(first, queueMode);
  let room = MAX_INPUT_CHARACTERS - sizeOf(first) - sizeOf({ input: headingOf(first.sender) });
  const sharers: Message[] = [];
  for (const message of mode === "followup" ? [] : leadingMessages(work, now)) {
    room -= sizeOf(message);
    const waited = message.position <= (work.state.job?.sharesUpTo ?? 0);
    if (room < 0 || !waited || modeOf(message, queueMode) !== mode || !maySharePlace(first, message)) break;
    sharers.push(message);
  }
  return sharers;
}

/** The messages that may be steered into the turn. */
export function steerable(work: Work, queueMode: QueueMode, now: number): Message[] {
  const { job } = work.state;
  const first = work.inbox.find(({ token }) => token === job?.token);
  if (!job || !first || !isMessage(first) || job.phase !== "running" || job.stopping || job.closedToSteering) return [];
  let [behindAny, behindOwn] = [false, false];
  let room = MAX_INPUT_CHARACTERS - sizeOf({ input: headingOf(first.sender) });
  return leadingMessages(work, now).filter((message) => {
    const isOwn = maySharePlace(first, message);
    const wantsTo = isOwn && modeOf(message, queueMode) === "steer";
    if (wantsTo) room -= sizeOf(message);
    // A message may pass others in line only if it came during this turn. It never passes one from its own sender.
    const steers = wantsTo && room >= 0 && !behindOwn && !(behindAny && message.position <= job.sharesUpTo);
    behindAny ||= !steers;
    behindOwn ||= isOwn && !steers && (message.settings !== undefined || wantsTo);
    return steers;
  });
}
