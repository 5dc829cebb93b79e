import { printable } from "@codex-harness/transport/internal";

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

/** Shown only to a person: it goes to standard error, and only on a terminal. */
export function progress(text: string): void {
  if (!process.stderr.isTTY) return;
  const line = printable(text);
  process.stderr.write(process.env.NO_COLOR || !process.stderr.hasColors() ? `${line}\n` : `\x1b[2m${line}\x1b[22m\n`);
}
