// Every user of a machine can read a command line, so settings that may hold a secret go with each thread instead.
import { isDeepStrictEqual } from "node:util";
import { isTable, looksSecret, mergeConfig, nestConfig } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { ConfigOverrides } from "./overrides.js";

type Table = Record<string, unknown>;

const SECRET_FIELD = /^(env|http_headers|query_params|(experimental_)?bearer_token|client_secret)$/;
const HAS_USERINFO = /^\w+:\/\/[^/]*@/;
const OPENS_THREAD = ["thread/start", "thread/resume", "thread/fork"];

const sectionOf = (key: string): string => key.split(".")[0] as string;

const mapTable = (table: unknown, change: (value: unknown, name: string) => unknown): unknown =>
  isTable(table)
    ? Object.fromEntries(
        Object.entries(table)
          .map(([name, value]) => [name, change(value, name)])
          .filter(([, value]) => value !== undefined),
      )
    : table;

/** An MCP server or a provider without its secrets, which Codex still takes as valid. */
const withoutSecrets = (entry: unknown): unknown =>
  mapTable(entry, (value, name) => {
    if (SECRET_FIELD.test(name)) return undefined;
    if (name === "args" && Array.isArray(value))
      return value.some((one) => looksSecret(String(one))) ? undefined : value;
    if (!/url$/.test(name) || typeof value !== "string" || !URL.canParse(value)) return withoutSecrets(value);
    const { origin, pathname, search } = new URL(value);
    // Hosted MCP servers often have their key as a part of the path.
    if (looksSecret(pathname) || (name === "url" && /[\w-]{20}/.test(pathname))) return origin;
    return search || HAS_USERINFO.test(value) ? origin + pathname : value;
  });

const PUBLIC_PART: Record<string, (section: unknown) => unknown> = {
  mcp_servers: (servers) => mapTable(servers, withoutSecrets),
  model_providers: (providers) => mapTable(providers, withoutSecrets),
  shell_environment_policy: (policy) =>
    mapTable(policy, (value, name) =>
      name === "set" ? mapTable(value, (text) => (text === "" ? text : undefined)) : value,
    ),
};

export interface SplitConfig {
  /** The sections that hold no secret. */
  open: ConfigOverrides;
  /** The others, whole and nested. */
  secret: Table;
  /** Those again, without their secrets. */
  outline: Table;
}

export function splitSecrets(config: ConfigOverrides = {}): SplitConfig {
  const [secret, outline]: [Table, Table] = [{}, {}];
  for (const [name, section] of Object.entries(nestConfig(config))) {
    if (!Object.hasOwn(PUBLIC_PART, name)) refuseFixedSecret(name, section);
    else {
      const shown = PUBLIC_PART[name]?.(section);
      if (!isDeepStrictEqual(shown, section)) [secret[name], outline[name]] = [section, shown];
    }
  }
  const open = Object.entries(config).filter(([key]) => !Object.hasOwn(secret, sectionOf(key)));
  return { open: Object.fromEntries(open), secret, outline };
}

/** Codex reads these only as it starts. */
function refuseFixedSecret(path: string, value: unknown): void {
  if (isTable(value)) for (const [name, inner] of Object.entries(value)) refuseFixedSecret(`${path}.${name}`, inner);
  if (typeof value !== "string") return;
  const isHeader = /^otel\..*\.headers\./.test(path) && looksSecret(`${path} ${value}`);
  if (!isHeader && !(/(url|endpoint)$/.test(path) && HAS_USERINFO.test(value))) return;
  const message = `config.${path} holds a secret, which every user could read on Codex's command line. Put it in the home's config.toml.`;
  throw new CodexError("invalid_option", message);
}

/** A thread's own settings win. */
export function withSecrets(method: string, params: unknown, secret: Table): unknown {
  if (!OPENS_THREAD.includes(method) || !isTable(params) || Object.keys(secret).length === 0) return params;
  const given = Object.entries(params.config ?? {});
  const part = (isSecret: boolean): Table =>
    Object.fromEntries(given.filter(([key]) => Object.hasOwn(secret, sectionOf(key)) === isSecret));
  return { ...params, config: { ...part(false), ...mergeConfig(secret, part(true)) } };
}
