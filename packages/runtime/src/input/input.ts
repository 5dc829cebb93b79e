import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { CodexError, type UserInput } from "@codex-harness/protocol";
import { checkedFile, checkImage, decodeDataUrl } from "./media.js";

/** Codex's limit on the text of one turn or steer. */
export const MAX_INPUT_CHARACTERS = 1_048_576;

export const charactersIn = (input: UserInput[]): number =>
  input.reduce((sum, part) => sum + (part.type === "text" ? part.text.length : 0), 0);

/** Text, or parts such as `{ type: "localImage", path }` and `{ type: "image", url }`. */
export type Input = string | UserInput | (string | UserInput)[];

/** `local` says that Codex shares our file system. */
export function toUserInput(input: Input, local: boolean): UserInput[] {
  const parts = [input ?? []].flat().map((part) => checkedPart(part, local));
  if (parts.every((part) => part.type === "text" && !part.text?.trim())) {
    throw new CodexError("invalid_option", "The message is empty. Give some text or an image.");
  }
  return parts;
}

function checkedPart(part: string | UserInput, local: boolean): UserInput {
  if (typeof part === "string") return { type: "text", text: part };
  if (typeof part !== "object" || part === null) {
    throw new CodexError("invalid_option", `A part of a message must be text or an object, not ${String(part)}.`);
  }
  // A newer Codex also takes the id of an uploaded file, which has no bytes to check.
  const url = "url" in part ? part.url : "";
  const isUpload = "fileId" in part && !("url" in part);
  if (part.type === "image" && !isUpload) checkImage(url);
  if (part.type === "audio" && !isUpload) decodeDataUrl(url, "The audio");
  if (local && part.type === "localImage") return { ...part, path: checkedFile("image", part.path) };
  if (local && part.type === "localAudio") return { ...part, path: checkedFile("audio", part.path) };
  // The server does not run in our folder.
  if (local && part.type === "skill" && existsSync(part.path)) return { ...part, path: resolve(part.path) };
  return part;
}
