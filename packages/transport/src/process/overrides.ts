import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { stringify } from "smol-toml";

/** Settings as in config.toml. A top-level key may be a dotted path; nested keys are always literal. */
export type ConfigOverrides = Record<string, unknown>;

/** Renders settings as `-c` arguments, in which any text stays text. */
export function overrideArguments(config: ConfigOverrides = {}): string[] {
  const entries = Object.entries(config).filter(([, value]) => value !== undefined);
  return entries.flatMap(([key, value]) => {
    try {
      // Codex splits the key at each dot and knows no quoting.
      if (!/^[\w-]+(\.[\w-]+)*$/.test(key)) throw new Error("write a name with other characters as a nested key");
      // Inside nested arrays the library writes a table inline, which is the form that `-c` takes.
      const toml = stringify({ v: [[value]] }).trim();
      return ["-c", `${key}=${toml.slice("v = [ [ ".length, -" ] ]".length)}`];
    } catch (cause) {
      throw new CodexError("invalid_option", `config key ${JSON.stringify(key)}: ${messageOf(cause)}.`, { cause });
    }
  });
}
