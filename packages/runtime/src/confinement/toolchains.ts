import { basename, dirname, isAbsolute, join } from "node:path";
import { holds } from "@codex-harness/internal";
import { realPath } from "../sandbox/resolve.js";
import { ancestry, entriesOf, entryAt, inAny, SYSTEM, textOf } from "./files.js";

/** The root of a toolchain often keeps a login or settings too, so only these parts of it are shown. */
const PARTS = [
  "bin",
  "lib",
  "lib64",
  "libexec",
  "include",
  "share",
  "ssl",
  "shims",
  "versions",
  "installs",
  "plugins",
  "pyvenv.cfg",
];
/** By a file that marks the root as Go's, a JDK's, Volta's or Homebrew's: what that needs besides. */
const MORE_PARTS = {
  "go.env": ["go.env", "VERSION", "src", "pkg"],
  release: ["release", "conf"],
  "layout.v4": ["tools"],
  Cellar: ["Cellar", "opt", "etc", "Frameworks"],
};
/** These roots, in the user's home, are mostly something else. */
const PARTS_IN_HOME: Record<string, string[]> = {
  ".local": ["lib", "pipx/venvs", "share/pipx/venvs", "share/uv/python", "share/uv/tools"],
  ".cargo": ["registry", "../.rustup"],
};
const VIRTUAL_ENVIRONMENTS = [".venv", "venv", ".env", "env"];

interface Places {
  path: string;
  homes: string[];
  /** What the model, or the code under review, may have written. No link in there is followed. */
  workspace: string[];
}

/** What the programs on PATH need, and a PATH on which the sandbox finds them. */
export function toolchains({ path, homes, workspace }: Places): { readable: string[]; path: string } {
  const isTheirs = (folder: string): boolean => ancestry(folder).some((above) => inAny(workspace, realPath(above)));
  const partsOf = (root: string, names: string[]): string[] =>
    names.map((name) => join(root, name)).filter((part) => entryAt(part)?.isSymbolicLink() === false);
  const installAround = (folder: string): string[] => {
    const root = dirname(folder);
    if (inAny(SYSTEM, folder) || homes.some((home) => holds(folder, home)) || !entryAt(folder)?.isDirectory())
      return [];
    if (!/^(s?bin|shims|condabin)$/.test(basename(folder)) || homes.some((home) => holds(root, home))) return [folder];
    const few = homes.includes(dirname(root)) && PARTS_IN_HOME[basename(root)];
    const more = Object.entries(MORE_PARTS).flatMap(([marker, names]) => (entryAt(join(root, marker)) ? names : []));
    return [folder, ...partsOf(root, few || [...PARTS, ...more])];
  };

  const given = path.split(":");
  const followed = given.map((folder) => (!isAbsolute(folder) || isTheirs(folder) ? undefined : realPath(folder)));
  const onPathPythons = given.filter(isAbsolute).flatMap((folder) => pythonOf(dirname(folder)));
  const pythons = [...onPathPythons, ...pythonsIn(workspace)].filter((folder) => !isTheirs(folder));
  const readable = [
    ...followed.flatMap((folder) => (folder ? installAround(folder) : [])),
    // An environment of uv's reaches its Python through a link beside it.
    ...pythons.map(realPath).flatMap((folder) => /^.*\/uv\/python(?=\/)/.exec(folder)?.[0] ?? installAround(folder)),
  ];
  const onPath = given.map((folder, at) =>
    inAny(SYSTEM, folder) && inAny(SYSTEM, followed[at] ?? folder) ? folder : (followed[at] ?? folder),
  );
  return { readable, path: onPath.join(":") };
}

/** The Pythons that the virtual environments in these folders name. */
export const pythonsIn = (workspace: string[]): string[] =>
  workspace.flatMap((folder) => VIRTUAL_ENVIRONMENTS.flatMap((name) => pythonOf(join(folder, name))));

/** The folder of the Python that a virtual environment names, if there really is one. */
function pythonOf(environment: string): string[] {
  const folder = /^home\s*=\s*(\/.*\/bin)\s*$/m.exec(textOf(join(environment, "pyvenv.cfg")) ?? "")?.[1];
  if (!folder) return [];
  const lib = join(dirname(realPath(folder)), "lib");
  return entriesOf(lib).some(({ name }) => /^(python|pypy)\d/.test(name) && entryAt(join(lib, name, "os.py")))
    ? [folder]
    : [];
}
