// What the model is given for messages and notes.
import { join } from "node:path";
import type { UserInput } from "@codex-harness/protocol";
import type { Codex } from "@codex-harness/runtime";
import { diskOf } from "@codex-harness/runtime/internal";
import filenamify from "filenamify";
import type { Ledger } from "../ledger/ledger.js";
import { newestFirst } from "../ledger/transcript.js";
import type { Message } from "../state/commands.js";
import { headingOf, quoted } from "../state/line.js";

const MAX_NOTE_CHARACTERS = 200_000;

export interface InputPlace {
  ledger: Ledger;
  codex: Codex;
  filesFolder: string;
}

/** The input for messages of one sender. Their files are put where the model can read them. */
export async function inputOf(messages: Message[], place: InputPlace): Promise<UserInput[]> {
  const input = headingOf(messages[0]?.sender);
  for (const message of messages) input.push(...(message.files ? await withFiles(message, place) : message.input));
  return input;
}

async function withFiles({ token, input, files = [] }: Message, place: InputPlace): Promise<UserInput[]> {
  const { ledger, codex, filesFolder } = place;
  const data = (await ledger.store.data(ledger.claim.conversationId, token)) ?? new Uint8Array();
  const [disk, folder] = [await diskOf(codex), join(filesFolder, token)];
  await disk.remove(folder);
  await disk.mkdir(folder);
  const [parts, attached, taken] = [[...input], [] as object[], new Set<string>()];
  let offset = 0;
  for (const { name, size, part } of files) {
    // A name may have 255 bytes, and a character four.
    let safe = filenamify(name, { replacement: "_", maxLength: 56 }).replace(/^[-\s]*$|^-/, "_");
    for (let copy = 2, first = safe; taken.has(safe.toLowerCase().normalize()); copy++) safe = `${copy}-${first}`;
    taken.add(safe.toLowerCase().normalize());
    const path = join(folder, safe);
    await disk.writeFile(path, data.subarray(offset, offset + size));
    offset += size;
    if (part === undefined) attached.push({ name, path });
    else parts[part] = { ...parts[part], path } as UserInput;
  }
  const text = `Files that came with this message:\n${attached.map(quoted).join("\n")}`;
  return attached.length > 0 ? [...parts, { type: "text", text }] : parts;
}

/** Puts the notes that the thread lacks into its history. */
export async function tellNotes({ ledger, codex }: InputPlace, signal: AbortSignal): Promise<void> {
  const { thread, lastNote = -1, seedFrom } = ledger.state;
  const from = Math.max(thread?.noted ?? 0, seedFrom);
  if (!thread || lastNote < from) return;
  const items = [];
  let room = MAX_NOTE_CHARACTERS;
  for await (const entry of newestFirst(ledger, lastNote + 1)) {
    if (entry.index < from || room <= 0) break;
    if (entry.type !== "note") continue;
    const heading = `Said in the chat${entry.sender ? ` by ${quoted(entry.sender)}` : ""}, for you to know. It needs no answer:`;
    room -= entry.text.length;
    items.unshift({
      type: "message",
      role: "user",
      content: [{ type: "input_text", text: `${heading}\n${entry.text}` }],
    });
  }
  if (items.length > 0) await codex.request("thread/inject_items", { threadId: thread.id, items }, { signal });
  ledger.apply({ type: "threadChanged", threadId: thread.id, changes: { noted: lastNote + 1 } });
}
