import type { Entry, ListedConversation, Sender } from "@codex-harness/bridge";
import type { Inspection, ShownMessage } from "@codex-harness/bridge/internal";
import { describeUsage } from "./turn-view.js";

/** Any string is an id, so one that could pass for another column or line is quoted. */
export const nameOf = (id: string): string => (/^[^\s\p{C}"]+$/u.test(id) ? id : JSON.stringify(id));

const timeOf = (time: number): string => new Date(time).toISOString().slice(0, 19).replace("T", " ");
const from = (sender: Sender | undefined): string => (sender ? ` from ${nameOf(sender.name ?? sender.id)}` : "");
/** Other people's text goes below its heading, behind a bar, so that no line of it can pass for one of ours. */
const headed = (heading: string, text = ""): string => (text ? `${heading}\n${text.replace(/^/gm, "  | ")}` : heading);

export function conversationTable(rows: ListedConversation[]): string {
  if (rows.length === 0) return "No conversations.\n";
  const line = (state: string, waiting: string, active: string, id: string): string =>
    `${state.padEnd(8)}  ${waiting.padStart(7)}  ${active.padEnd(19)}  ${id}\n`;
  const lines = rows.map(({ id, state, waiting, activeAt }) =>
    line(state, String(waiting), timeOf(activeAt), nameOf(id)),
  );
  return [line("STATE", "WAITING", "ACTIVE (UTC)", "ID"), ...lines].join("");
}

export function conversationPage(seen: Inspection): string {
  const { id, state, activeAt, threadId = "none", usage, damage, retry } = seen;
  const about = [
    `id: ${nameOf(id)}`,
    `state: ${state}`,
    `active: ${timeOf(activeAt)} UTC`,
    `thread: ${threadId}`,
    `usage: ${describeUsage(usage)}`,
  ];
  const next = retry && state === "retrying" ? `, next try ${timeOf(retry.at)}` : "";
  const sections: Record<string, string[]> = {
    Damage: damage ? [damage] : [],
    "In its turn": seen.running.map(describeMessage),
    Retry: retry
      ? [
          headed(
            `failure ${retry.failures} since ${timeOf(retry.since)}${next}: ${retry.error.code}`,
            retry.error.message,
          ),
        ]
      : [],
    Asking: seen.asking.map((one) => `${one.kind} ${one.id}${from(one.sender)}`),
    Waiting: seen.waiting.map(describeMessage),
    "Not completed": seen.failed.map((one) => headed(`${nameOf(one.id)}: ${one.status}`, one.error?.message)),
    "Undelivered replies": seen.undelivered.map((one) =>
      headed(`${one.id} since ${timeOf(one.since)}`, [one.text, ...one.media].join("\n")),
    ),
    Transcript: seen.transcript.map(describeEntry),
  };
  const shown = Object.entries(sections).flatMap(([title, lines]) =>
    lines.length > 0 ? `\n${title}:\n${lines.join("\n").replace(/^/gm, "  ")}` : [],
  );
  return `${[...about, ...shown].join("\n")}\n`;
}

function describeMessage({ id, text, sender, at, files }: ShownMessage): string {
  const due = at === undefined ? "" : `, due ${timeOf(at)}`;
  const attached = files.length > 0 ? `, with ${files.map(nameOf).join(", ")}` : "";
  return headed(`${nameOf(id)}${from(sender)}${due}${attached}`, text);
}

function describeEntry(entry: Entry): string {
  const heading = `${timeOf(entry.at)} ${entry.type}`;
  if (entry.type === "compaction") return `${heading} ${entry.phase}`;
  if (entry.type === "tool") return headed(`${heading} ${nameOf(entry.tool)}`, entry.text);
  const isPrivate = entry.type === "assistant" && entry.private;
  return headed(
    heading + (isPrivate ? " (not delivered)" : from("sender" in entry ? entry.sender : undefined)),
    entry.text,
  );
}
