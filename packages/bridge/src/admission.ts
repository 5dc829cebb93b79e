// Refuses a message on its own, before it can take others down with it.
import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import { checkOptions, pickOptions, type Shape } from "@codex-harness/internal";
import { CodexError, loadValidator, type UserInput } from "@codex-harness/protocol";
import type { Input, Sender } from "@codex-harness/runtime";
import { MAX_INPUT_CHARACTERS, toUserInput } from "@codex-harness/runtime/internal";
import type { MessageFile, SendOptions } from "./api/conversation.js";
import { SETTINGS } from "./api/options.js";
import type { Settings } from "./api/settings.js";
import type { Posting } from "./hosting.js";
import { checkSettings, storable } from "./profile/settings.js";
import type { MessageBody, StoredFile } from "./state/commands.js";
import { headingOf, sizeOf } from "./state/line.js";

export const SEND_OPTIONS: Shape<SendOptions> = {
  ...SETTINGS,
  id: "string",
  sender: "object",
  at: "other",
  files: "array",
  signal: "signal",
};

const MAX_NAME_CHARACTERS = 200;
const MAX_ID_CHARACTERS = 1000;
const MAX_FILES = 100;
const MAX_FILE_BYTES = 25 * 1024 * 1024;
/** A file's bytes stay in the store until its turn, so they count for less than text. */
const BYTES_PER_CHARACTER = 8;

/** `local` says that Codex shares our file system. */
export async function toMessage(given: Input, options: SendOptions & { id: string }, local: boolean): Promise<Posting> {
  const { id, files: attached = [] } = options;
  const { queueMode, ...own } = pickOptions<Settings>(options, SETTINGS);
  await checkSettings({ queueMode, ...own });
  // A file may be all that a message has.
  const input = attached.length > 0 && given === "" ? [] : toUserInput(given, local);
  const [issue] = (await loadValidator("clientRequest", "turn/start", "params"))?.({ threadId: "", input }) ?? [];
  if (issue) throw new CodexError("invalid_option", `The message is not valid: ${issue.message}.`);
  const sender = toSender(options.sender);
  const { files, data } = await packFiles(attached, local ? input : []);
  requireFits(sizeOf({ input: [...headingOf(sender), ...input], files }));
  const settings = Object.entries(storable(own)).filter(([, value]) => value !== undefined);
  const at = options.at === undefined ? undefined : toTime(options.at);
  const body: MessageBody = { type: "message", id, input, queueMode, sender, at, files };
  return postingOf({ ...body, settings: settings.length > 0 ? Object.fromEntries(settings) : undefined }, data);
}

export function postingOf(body: MessageBody, data: Uint8Array | undefined): Posting {
  const characters = body.input.reduce(
    (sum, part) => sum + ("text" in part ? part.text : JSON.stringify(part)).length,
    0,
  );
  const size = characters + Math.ceil((data?.length ?? 0) / BYTES_PER_CHARACTER);
  return {
    body,
    data,
    size,
    messageId: checkedId(body.id),
    uniqueKey: body.id,
    dueAt: Math.max(body.at ?? 0, Date.now()),
  };
}

export function toNote(text: string, { id, sender }: { id: string; sender?: Sender }): Posting {
  if (typeof text !== "string" || !text.trim()) throw new CodexError("invalid_option", "A note needs some text.");
  requireFits(text.length);
  const body = { type: "note", id, text, sender: toSender(sender) } as const;
  return { body, size: text.length, messageId: checkedId(id), uniqueKey: id };
}

export function checkedId(id: string): string {
  if (typeof id === "string" && id !== "" && id.length <= MAX_ID_CHARACTERS) return id;
  throw new CodexError("invalid_option", `A message's id is a string of 1 to ${MAX_ID_CHARACTERS} characters.`);
}

function requireFits(characters: number): void {
  if (characters <= MAX_INPUT_CHARACTERS) return;
  throw new CodexError(
    "input_too_large",
    `The message is over ${MAX_INPUT_CHARACTERS} characters. Put the text in a file.`,
  );
}

function toTime(at: Date | number): number {
  const time = at instanceof Date || typeof at === "number" ? new Date(at).getTime() : Number.NaN;
  if (Number.isNaN(time)) throw new CodexError("invalid_option", "at is a valid Date, or a time as from Date.now().");
  return time;
}

function toSender(sender: Sender | undefined): Sender | undefined {
  if (!sender) return undefined;
  const { id, name } = sender;
  if (typeof id !== "string" || id === "" || id.length > MAX_ID_CHARACTERS)
    throw new CodexError("invalid_option", `sender.id must be a string of 1 to ${MAX_ID_CHARACTERS} characters.`);
  checkOptions({ "sender.name": name ?? undefined }, { "sender.name": "string" });
  return name ? { id, name: name.slice(0, MAX_NAME_CHARACTERS) } : { id };
}

/** The message's files and its local images and sounds, with their bytes end to end. */
async function packFiles(
  attached: MessageFile[],
  input: UserInput[],
): Promise<{ files?: StoredFile[]; data?: Uint8Array }> {
  const [files, chunks]: [StoredFile[], Uint8Array[]] = [[], []];
  let total = 0;
  const add = (file: StoredFile): void => {
    total += file.size;
    if (files.push(file) <= MAX_FILES && total <= MAX_FILE_BYTES) return;
    throw new CodexError("input_too_large", `A message has at most ${MAX_FILES} files and images, of 25 MiB in all.`);
  };
  for (const file of attached) {
    checkOptions(file ?? {}, { name: "string", data: "other" }, "a file");
    const bytes = typeof file?.data === "string" ? Buffer.from(file.data) : file?.data;
    if (!file?.name || !(bytes instanceof Uint8Array))
      throw new CodexError("invalid_option", "A file needs a name, and its data as a Uint8Array or a string.");
    add({ name: file.name.slice(0, MAX_NAME_CHARACTERS), size: bytes.length });
    chunks.push(bytes);
  }
  for (const [part, one] of input.entries()) {
    if (one.type !== "localImage" && one.type !== "localAudio") continue;
    add({ name: basename(one.path), size: (await stat(one.path)).size, part });
    const bytes = await readFile(one.path);
    Object.assign(files.at(-1) as StoredFile, { size: bytes.length });
    chunks.push(bytes);
  }
  return files.length > 0 ? { files, data: Buffer.concat(chunks) } : {};
}
