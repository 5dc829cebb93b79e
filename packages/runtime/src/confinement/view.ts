import { basename, join } from "node:path";
import { holds } from "@codex-harness/internal";
import { ancestry, entriesOf, entryAt, inAny, outermost, SYSTEM } from "./files.js";

/** What a thread should see. Every path is real and absolute. */
export interface Wishes {
  /** Shown even inside a hidden folder. */
  needed: string[];
  /** The thread's own. Where it lies in a denied folder, it is made writable so that it can be read. */
  own: string[];
  /** Written in this turn. */
  writable: string[];
  /** Shown, unless it lies in a denied folder. */
  useful: string[];
  hidden: string[];
  /** Denied even where it is missing or out of sight. */
  alwaysDenied: string[];
  /** Whether the files are ours to look at. */
  isOurs: boolean;
}

/** What Codex's sandbox is told, and what follows from it. */
export class View {
  readonly read: string[];
  /** Writable in every mode. */
  readonly write: string[];
  readonly denied: string[];
  /** Also what needs no denying, as it lies in no readable folder. */
  readonly hidden: string[];
  readonly #shown: string[];
  readonly #roots: string[];

  constructor({ needed, own, writable, useful, hidden, alwaysDenied, isOurs }: Wishes) {
    this.#shown = [...needed, ...own, ...writable];
    this.hidden = [...new Set([...hidden.filter((path) => !this.#shown.includes(path)), ...alwaysDenied])];
    this.#roots = [...SYSTEM, ...this.#shown, ...useful];
    const roots = new Set(this.#roots);
    const inSight = (path: string): boolean => ancestry(path).some((above) => roots.has(above));
    // Not a device, as when .netrc is a link to /dev/null.
    const exists = (path: string): boolean =>
      !isOurs || Boolean(entryAt(path)?.isFile() || entryAt(path)?.isDirectory());

    // Nothing in a denied folder can be read unless it can be written, so around such a path the rest is denied.
    const readOnly = needed.filter((path) => !inAny([...own, ...writable], path) && !alwaysDenied.includes(path));
    const deny = (path: string): string[] => {
      if (!readOnly.some((one) => holds(path, one))) return [path];
      // Hundreds of mounts would slow every command, and packages are no secret.
      if (readOnly.includes(path) || !inSight(path) || basename(path) === "node_modules") return [];
      if (!isOurs) return [path];
      const entries = entriesOf(path).filter((entry) => entry.isFile() || entry.isDirectory());
      return entries
        .map(({ name }) => join(path, name))
        .filter((entry) => !this.#shown.includes(entry))
        .flatMap(deny);
    };
    const candidates = this.hidden.filter((path) => alwaysDenied.includes(path) || (inSight(path) && exists(path)));
    // The sandbox cannot mount inside a folder that it has hidden, unless a writable one has opened the way again.
    const all = [...new Set(candidates.flatMap(deny))].sort();
    const reopened = [...own, ...writable].filter((path) => all.some((one) => one !== path && holds(one, path)));
    const inReopened = (path: string): boolean => reopened.some((root) => root !== path && holds(root, path));
    this.denied = [...outermost(all.filter((path) => !inReopened(path))), ...outermost(all.filter(inReopened))];
    this.write = outermost(reopened);
    const readable = [...needed, ...own, ...useful].filter((path) => !inAny(this.denied, path));
    this.read = outermost(readable).filter((path) => !inAny(SYSTEM, path));
  }

  /** Whether a path is in a hidden one, and not in something shown in there. */
  hides(path: string): boolean {
    const nearest = ancestry(path).find((above) => this.hidden.includes(above) || this.#shown.includes(above));
    return nearest !== undefined && this.hidden.includes(nearest);
  }

  shows(path: string): boolean {
    return inAny(this.#roots, path) && !this.hides(path);
  }

  /** Whether access to a path would lay open something hidden. What is denied stays shut inside a granted folder. */
  exposes(path: string): boolean {
    return this.hides(path) || this.hidden.some((one) => holds(path, one) && !inAny(this.#roots, one));
  }
}
