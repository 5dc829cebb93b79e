import { CodexError } from "@codex-harness/protocol";
import type { CodexOptions } from "../api/options.js";

type Table = Record<string, unknown>;
type Setting = [path: string, value: unknown];

const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `config`, `configOverrides` and `baseUrl` as one table. A later setting replaces an earlier one. */
export async function serverConfig({ config = {}, configOverrides = [], baseUrl }: CodexOptions): Promise<Table> {
  const settings = [...flatten(config, ""), ...(await Promise.all(configOverrides.map(parseOverride)))];
  if (baseUrl) settings.push(["openai_base_url", baseUrl]);
  return settings.reduce<Table>((table, [path, value]) => withValue(table, path.split("."), value), {});
}

function flatten(table: Table, prefix: string): Setting[] {
  return Object.entries(table).flatMap(([key, value]): Setting[] => {
    if (value === undefined) return [];
    const path = prefix + key;
    if (key === "") throw new CodexError("invalid_option", `config has an empty key in "${prefix}". Give it a name.`);
    if (isTable(value) && Object.keys(value).length > 0) return flatten(value, `${path}.`);
    if (isConfigValue(value)) return [[path, value]];
    const message = `config.${path} must be text, a finite number, a boolean, or a list or table of those.`;
    throw new CodexError("invalid_option", message);
  });
}

function isConfigValue(value: unknown): boolean {
  if (Array.isArray(value)) return value.every(isConfigValue);
  if (isTable(value)) return Object.values(value).every((one) => one === undefined || isConfigValue(one));
  return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
}

async function parseOverride(override: string, index: number): Promise<Setting> {
  const [, path, text = ""] = /^\s*([^=\s][^=]*)=(.*)$/s.exec(override) ?? [];
  // The text is not quoted, since it may hold a secret.
  if (!path) throw new CodexError("invalid_option", `configOverrides[${index}] must have the form key=value.`);
  const { parse } = await import("smol-toml");
  try {
    return [path.trim(), parse(`value = ${text.trim()}`, { integersAsBigInt: "asNeeded" }).value];
  } catch {
    // Codex takes what is not TOML as text, so that `model=gpt-5.5` needs no quotes.
    return [path.trim(), text.trim().replace(/^["']+|["']+$/g, "")];
  }
}

function withValue(table: Table, [key = "", ...rest]: string[], value: unknown): Table {
  const inner = Object.hasOwn(table, key) ? table[key] : undefined;
  return { ...table, [key]: rest.length === 0 ? value : withValue(isTable(inner) ? inner : {}, rest, value) };
}
