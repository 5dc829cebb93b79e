type Table = Record<string, unknown>;

export const isTable = (value: unknown): value is Table =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function merge(base: Table, change: Table): Table {
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(change)) {
    const old = merged.get(key);
    if (value !== undefined) merged.set(key, isTable(old) && isTable(value) ? merge(old, value) : value);
  }
  return Object.fromEntries(merged);
}

/** Layers settings into one nested table. Later ones win. */
export function nestConfig(...layers: (Table | undefined)[]): Table {
  const entries = layers.flatMap((layer) => Object.entries(layer ?? {}));
  const nest = ([path, value]: [string, unknown]): Table =>
    path.split(".").reduceRight((inner, key) => ({ [key]: inner }), value) as Table;
  return entries.map(nest).reduce(merge, {});
}

/**
 * Layers settings into overrides that do not overlap. Codex applies overrides in no fixed order, and a
 * table replaces an earlier override of the same table, so each value gets its longest dotted path.
 */
export function mergeConfig(...layers: (Table | undefined)[]): Table {
  const flatten = (table: Table, prefix: string): [string, unknown][] =>
    Object.entries(table).flatMap(([key, value]) => {
      const splits = isTable(value) && Object.keys(value).every((name) => /^[\w-]+$/.test(name));
      return splits ? flatten(value, `${prefix}${key}.`) : [[prefix + key, value]];
    });
  return Object.fromEntries(flatten(nestConfig(...layers), ""));
}
