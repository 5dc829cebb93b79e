import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";

/** The version of a package that a file in `folder` would import, if it is installed. */
export async function installedVersion(name: string, folder: string): Promise<string | undefined> {
  try {
    return JSON.parse(await readFile(join(folder, "node_modules", name, "package.json"), "utf8")).version;
  } catch {
    return dirname(folder) === folder ? undefined : installedVersion(name, dirname(folder));
  }
}
