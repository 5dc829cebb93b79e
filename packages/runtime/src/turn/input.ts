import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { CodexError, type UserInput } from "@codex-harness/protocol";

/** Text, or parts such as `{ type: "localImage", path }` and `{ type: "image", url }`. */
export type Input = string | UserInput | (string | UserInput)[];

/** `local` says that Codex shares our file system. */
export function toUserInput(input: Input, local: boolean): UserInput[] {
  const parts = [input ?? []].flat().map((part): UserInput => {
    if (typeof part === "string") return { type: "text", text: part };
    if (part.type !== "localImage" || !local) return part;
    // Codex would run the turn without the image.
    if (!existsSync(part.path)) throw new CodexError("invalid_option", `The image ${part.path} does not exist.`);
    return { ...part, path: resolve(part.path) };
  });
  if (parts.every((part) => part.type === "text" && !part.text?.trim())) {
    throw new CodexError("invalid_option", "The message is empty. Give some text or an image.");
  }
  return parts;
}
