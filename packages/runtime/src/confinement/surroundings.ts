import { isAbsolute, join } from "node:path";
import { holds } from "@codex-harness/internal";
import type { Link } from "../link/link.js";
import { type Checkout, checkoutAround, TrackedFiles } from "./checkout.js";
import { ancestry, entryAt, inAny } from "./files.js";
import { viewOfGit } from "./git-config.js";
import type { Tenant } from "./options.js";
import { type CommandPath, commandPath, pathVariables } from "./programs.js";
import { credentialPaths, findRemoteSecrets, findSecrets, hostFolder } from "./secrets.js";
import type { Site } from "./site.js";
import { pythonsIn, toolchains } from "./toolchains.js";

/** What an isolated thread is given besides its workspace, and what is kept from it even there. */
export interface Defaults {
  /** The checkout's top and its git data. */
  needed: string[];
  useful: string[];
  hidden: string[];
  variables: Record<string, string>;
  /** The folder of git's cleaned configs and of the shell's start-up file, if there are any. */
  gitCopies?: string;
  /** Where Codex may look for the project's AGENTS.md. Absent when that is `cwd` alone. */
  top?: string;
}

interface Place {
  site: Site;
  cwd: string;
  /** What the host has made readable or writable. */
  roots: string[];
  scratch: string;
  /** The PATH of commands. */
  path: string;
  /** False where nothing can be denied, so that there is no use in searching the workspace. */
  hides: boolean;
}

interface Tools {
  readable: string[];
  path: CommandPath;
}

/** Finds the defaults of one thread. Files come and go, so it looks again before each turn. */
export class Surroundings {
  readonly #link: Link;
  readonly #tenant: Tenant | undefined;
  readonly #tracked = new TrackedFiles();
  /** The model could otherwise free a file by entering it into an index. */
  readonly #envFiles = new Set<string>();
  #tools: (Tools & { key: string }) | undefined;

  constructor(link: Link, tenant: Tenant | undefined) {
    this.#link = link;
    this.#tenant = tenant;
  }

  async look(place: Place): Promise<Defaults> {
    const { site, cwd, roots, scratch, hides } = place;
    const { homes } = site;
    const envs = site.disk.isOurs ? [process.env, this.#link.launch?.env ?? {}] : [];
    const secret = [...credentialPaths(site, envs), ...(this.#tenant?.hidden ?? []).map(site.real)];
    const ofCodex = codexFolders(site);
    if (!site.disk.isOurs) return this.#lookFromAfar(place, secret, ofCodex);

    const checkout = this.#checkout(site, cwd);
    const top = checkout?.top ?? cwd;
    const host = hostFolder(homes).filter((folder) => !inAny([top, ...roots], folder));
    const workspace = [...new Set([cwd, top, ...roots])];
    const path = [...(place.path === site.path ? site.withheld : []), place.path].join(":");
    const tools = this.#toolchains({ ...place, path }, workspace, [...secret, ...host]);
    const home = this.#tenant ? undefined : homes[0];
    const git = viewOfGit({ checkout: hides ? checkout : undefined, home, copies: join(scratch, "git") });
    const onPath = pathVariables(tools.path, join(scratch, "git/shell"));
    const starts = [...ancestry(cwd).filter((folder) => holds(top, folder)), ...roots];
    const found = hides ? await this.#search(starts, { checkout, secret, roots }) : [];
    return {
      needed: checkout ? [checkout.top, checkout.commonDir] : [],
      useful: [...tools.readable, ...ofCodex.filter((path) => entryAt(path)?.isDirectory()), ...git.readable],
      hidden: [...secret, ...host, ...git.hidden, ...found],
      variables: { ...git.variables, ...((onPath.PATH !== place.path || onPath.BASH_ENV) && onPath) },
      gitCopies: onPath.BASH_ENV ? join(scratch, "git") : git.copies,
      top: checkout?.top,
    };
  }

  /** They lie outside the workspace, so they are looked up again only when it names another Python, or the places differ. */
  #toolchains({ path, site }: Place, workspace: string[], hidden: string[]): Tools {
    const key = JSON.stringify([path, workspace, hidden, pythonsIn(workspace)]);
    if (this.#tools?.key === key) return this.#tools;
    const tools = toolchains({ path, homes: site.homes, workspace });
    const readable = tools.readable.filter((one) => !inAny(hidden, one));
    this.#tools = { key, readable, path: commandPath(tools.path, workspace) };
    return this.#tools;
  }

  /** A conversation's folder often lies in the bot's own checkout, and a user may keep the whole home in one. */
  #checkout({ homes }: Site, cwd: string): Checkout | undefined {
    const checkout = checkoutAround(cwd);
    if (!checkout || checkout.top === cwd) return checkout;
    const isTooWide = checkout.top === "/" || homes.some((home) => holds(checkout.top, home));
    return this.#tenant || isTooWide ? undefined : checkout;
  }

  async #search(
    starts: string[],
    { checkout, secret, roots }: { checkout: Checkout | undefined; secret: string[]; roots: string[] },
  ): Promise<string[]> {
    const { envFiles, gitConfigs } = findSecrets(starts, { skip: secret, ownGit: checkout?.commonDir });
    // Hiding a tracked file would break `git diff`, and git would show it all the same.
    const paths = envFiles.flatMap(({ path, target }) => [path, target]);
    const tracked = checkout ? await this.#tracked.among(paths, checkout, roots) : new Set();
    for (const { target } of envFiles) if (!tracked.has(target)) this.#envFiles.add(target);
    const hidden = envFiles.map(({ target }) => target).filter((target) => this.#envFiles.has(target));
    return [...hidden, ...gitConfigs];
  }

  async #lookFromAfar({ site, cwd, path, hides }: Place, secret: string[], ofCodex: string[]): Promise<Defaults> {
    const { connection } = this.#link;
    const { entries } = hides ? await connection.request("fs/readDirectory", { path: cwd }) : { entries: [] };
    const names = entries
      .filter(({ isFile, fileName }) => isFile || fileName === ".git")
      .map(({ fileName }) => fileName);
    const onPath = path
      .split(":")
      .filter((folder) => isAbsolute(folder) && folder.endsWith("/bin") && !inAny(secret, folder));
    const hidden = [...secret, ...(await findRemoteSecrets(site, names, cwd))];
    return { needed: [], useful: [...ofCodex, ...onPath], hidden, variables: {} };
  }
}

/** The parts of a Codex home that commands use: its skills, and the folder of `apply_patch`. */
export const codexFolders = ({ codexHome, real }: Site): string[] =>
  ["skills", "plugins/cache", "tmp/arg0"]
    .map((name) => join(codexHome, name))
    .map((path) => (entryAt(path) ? real(path) : path));
