import { resolve } from "node:path";

type Table = Record<string, unknown>;

/** The settings that name a file or a folder which Codex opens as it loads its config. */
const PATH_SETTING = /^(\w+_(file|json|dir|home)|agents\.[^.]+\.config_file)$/;

/** Codex's settings with those paths made absolute from `folder`. A server would look for them in its own. */
export function withPathsFrom(folder: string, config: Table, prefix = ""): Table {
  const entries = Object.entries(config).map(([key, value]) => {
    const name = prefix + key;
    if (typeof value === "string" && PATH_SETTING.test(name) && !value.startsWith("~"))
      return [key, resolve(folder, value)];
    const isAgents = /^agents(\.[^.]+)?$/.test(name) && typeof value === "object" && value !== null;
    return [key, isAgents ? withPathsFrom(folder, value as Table, `${name}.`) : value];
  });
  return Object.fromEntries(entries);
}
