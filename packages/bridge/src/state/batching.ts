import type { UserInput } from "@codex-harness/protocol";
import type { QueueMode } from "../api/settings.js";
import { isMessage, type Job, type Message, type Running } from "./work.js";

/** Codex's limit on the text of one turn or steer. */
export const MAX_CHARACTERS = 1_048_576;

/** What the model gets for messages of one sender. A name is quoted, so that it can neither open a tag nor name a skill. */
export function inputOf(messages: Pick<Message, "input" | "sender">[]): UserInput[] {
  const sender = messages[0]?.sender;
  const quoted = JSON.stringify(sender ?? {}).replace(
    /[<>$@\u0085\u2028\u2029]/g,
    (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  const heading: UserInput[] = sender ? [{ type: "text", text: `Message from ${quoted}:` }] : [];
  return [...heading, ...messages.flatMap(({ input }) => input)];
}

export const sizeOf = (input: UserInput[]): number =>
  input.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : 0), 0);

const modeOf = (message: Message, fallback: QueueMode): QueueMode =>
  message.settings ? "followup" : (message.queueMode ?? fallback);

/** A turn has one sender. */
const maySharePlace = (first: Message, other: Message): boolean =>
  !first.settings && first.sender?.id === other.sender?.id;

function leading<Found extends Job>(jobs: Job[], fits: (job: Job) => job is Found): Found[] {
  const end = jobs.findIndex((job) => !fits(job));
  return (end < 0 ? jobs : jobs.slice(0, end)) as Found[];
}

/** The messages at the head of the inbox that join `first` as its turn begins. */
export function sharingWith(
  first: Message,
  inbox: Job[],
  { ids, queueMode }: { ids: string[]; queueMode: QueueMode },
): Message[] {
  const [mode, allowed] = [modeOf(first, queueMode), new Set(ids)];
  let room = MAX_CHARACTERS - sizeOf(inputOf([first]));
  return leading(inbox, (job): job is Message => {
    if (mode === "followup" || !isMessage(job) || !allowed.has(job.id)) return false;
    room -= sizeOf(job.input);
    return room >= 0 && modeOf(job, queueMode) === mode && maySharePlace(first, job);
  });
}

/** The messages that may be steered into the turn. One that was sent after a task, such as a reset, is meant for after it. */
export function steerable(running: Running | undefined, inbox: Job[], queueMode: QueueMode): Message[] {
  const first = running?.job;
  if (!first || !isMessage(first) || !running.turnId || running.stopping || running.closedToSteering) return [];
  const waited = new Set(running.sharers);
  let [behindAny, behindOwn] = [false, false];
  return leading(inbox, isMessage).filter((message) => {
    const isOwn = maySharePlace(first, message);
    // A message may pass others in line only if it came during this turn. It never passes one from its own sender.
    const steers =
      isOwn && modeOf(message, queueMode) === "steer" && !behindOwn && !(behindAny && waited.has(message.id));
    behindAny ||= !steers;
    behindOwn ||= isOwn && !steers && (message.settings !== undefined || modeOf(message, queueMode) === "steer");
    return steers;
  });
}
