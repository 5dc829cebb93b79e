import { printable } from "@codex-harness/internal";

export function print(text: string): void {
  process.stdout.write(printable(text));
}

export function printJson(value: unknown): void {
  // What `printable` escapes can stand only inside strings here, where its escapes are valid JSON.
  print(`${JSON.stringify(value, null, 2)}\n`);
}

export function printError(message: string): void {
  process.stderr.write(`codex-harness: ${printable(message)}\n`);
}

/** Shown only to a person: it goes to standard error, and unless `always` is set only on a terminal. */
export function progress(text: string, { always = false } = {}): void {
  if (always || process.stderr.isTTY) process.stderr.write(`${dim(printable(text), process.stderr)}\n`);
}

export function dim(text: string, stream: NodeJS.WriteStream): string {
  return stream.isTTY && !process.env.NO_COLOR && stream.hasColors() ? `\x1b[2m${text}\x1b[22m` : text;
}
