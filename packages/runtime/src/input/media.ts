// Codex drops media that it cannot read and runs the turn anyway. An image URL of a kind that it does not know
// goes into the history, which the model's API then refuses on every later turn.
import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { formatOf, imageBytesProblem, SIGNATURE_BYTES } from "./image-formats.js";

/** Throws `invalid_option`, with the cause, unless Codex can use these bytes or this data URL as an image. */
export function checkImage(image: Uint8Array | string, subject = "The image"): void {
  const bytes =
    image instanceof Uint8Array
      ? Buffer.from(image.buffer, image.byteOffset, image.byteLength)
      : decodeDataUrl(image, subject);
  const problem = imageBytesProblem(bytes);
  if (problem) throw unusable(subject, problem);
}

/** Takes only what Codex takes. The URL is never quoted, since it may be huge or hold a token. */
export function decodeDataUrl(url: string, subject: string): Buffer {
  if (/^https?:/i.test(url)) throw unusable(subject, "is a remote URL, which Codex does not fetch. Download it first");
  const header = /^data:[^,]*,/i.exec(url)?.[0];
  if (!header || !/;base64[;,]/i.test(header)) {
    throw unusable(subject, 'is not a data URL of the form "data:<media type>;base64,<data>"');
  }
  const data = url.slice(header.length);
  const bytes = Buffer.from(data, "base64");
  if (bytes.toString("base64") !== data) {
    throw unusable(subject, "has bad base64. Use the standard alphabet, with padding and without line breaks");
  }
  if (bytes.length === 0) throw unusable(subject, "is empty");
  return bytes;
}

/** The absolute path of a file that Codex can use. */
export function checkedFile(kind: "image" | "audio", path: string): string {
  const subject = `The ${kind} ${path}`;
  let file: number | undefined;
  try {
    // Opening a pipe would block.
    if (!statSync(path).isFile()) throw unusable(subject, "is not a file");
    file = openSync(path, "r");
    const start = Buffer.alloc(SIGNATURE_BYTES);
    if (readSync(file, start, 0, start.length, 0) === 0) throw unusable(subject, "is empty");
    // A file that is no image may be huge, so the rest is read only if the start fits.
    if (kind === "image") checkImage(formatOf(start) ? readFileSync(file) : start, subject);
    return resolve(path);
  } catch (cause) {
    if (cause instanceof CodexError) throw cause;
    const missing = (cause as NodeJS.ErrnoException).code === "ENOENT";
    throw unusable(subject, missing ? "does not exist" : `cannot be read: ${messageOf(cause)}`, cause);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

function unusable(subject: string, problem: string, cause?: unknown): CodexError {
  return new CodexError("invalid_option", `${subject} ${problem}.`, { cause });
}
