import { existsSync } from "node:fs";
import { readdir, readFile, realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Change, reaches, type Use } from "../diff/changes.js";
import { PACKAGES } from "../used-methods.js";
import { findMeetings } from "./meetings.js";

/** Where a file in `folder` would import a package from, if it is installed. */
function installedAt(name: string, folder: string): string | undefined {
  // The package codex-harness bundles the others.
  const places = [name, `codex-harness/node_modules/${name}`].map((path) => join(folder, "node_modules", path));
  const place = places.find((one) => existsSync(join(one, "package.json")));
  if (place) return place;
  return dirname(folder) === folder ? undefined : installedAt(name, dirname(folder));
}

export async function installedVersion(name: string, folder: string): Promise<string | undefined> {
  const place = installedAt(name, folder);
  try {
    return place && JSON.parse(await readFile(join(place, "package.json"), "utf8")).version;
  } catch {
    return undefined;
  }
}

/** The breaking changes that our packages meet on the project's behalf. One whose code is not there meets them all. */
export async function meetingsOfPackages(
  changes: Change[],
  { root, uses, definitions }: { root: string; uses: Use[]; definitions: ReadonlySet<string> },
): Promise<Map<Change, Use[]>> {
  const meetings = new Map<Change, Use[]>();
  for (const [name = "", { file = "" }] of new Map(uses.map((use) => [use.through, use]))) {
    if (!name) continue;
    const indirect = uses.filter(({ through }) => through === name);
    const methods = indirect.map(({ method }) => ({ method }));
    const code = await codeOf(name, dirname(join(root, file)), new Map());
    const files = [...(code ?? [])].map(([file, text]) => ({ file, text, uses: methods }));
    for (const [change, met] of await findMeetings(changes, { files, uses: methods, definitions })) {
      if (code && met.length === 0) continue;
      meetings.set(change, [...(meetings.get(change) ?? []), ...indirect.filter((use) => reaches(change, use))]);
    }
  }
  return meetings;
}

/** Adds the scripts of a package, and of those that it stands on, to `code`. Nothing, unless all are there. */
async function codeOf(name: string, folder: string, code: Map<string, string>): Promise<typeof code | undefined> {
  const place = installedAt(name, folder);
  if (!place || !existsSync(join(place, "dist"))) return undefined;
  for (const file of await readdir(join(place, "dist"), { recursive: true })) {
    const key = `${name}/${file}`;
    if (file.endsWith(".js") && !code.has(key)) code.set(key, await readFile(join(place, "dist", file), "utf8"));
  }
  for (const base of PACKAGES[name.replace(/.*\//, "")]?.standsOn ?? []) {
    if (!(await codeOf(`@codex-harness/${base}`, await realpath(place), code))) return undefined;
  }
  return code;
}
