import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { holds } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";
import type { Link } from "../link/link.js";
import { realPath, type SandboxDetail } from "../sandbox/resolve.js";
import { windowsSandbox } from "../sandbox/windows.js";
import { ancestry, entryAt, inAny, outermost } from "./files.js";
import { type ConfinementOptions, isIsolated, type Tenant } from "./options.js";
import { entries, type Profile, profileOf } from "./profile.js";
import { programsToProtect, requireProgramsOutOfReach } from "./programs.js";
import { docsLeadOut, listSkills } from "./prompt-files.js";
import { requireOutsideSharedTemp, SEATBELT_SYSTEM } from "./seatbelt.js";
import type { Settings } from "./settings.js";
import { removeScratch, type Site, siteOf } from "./site.js";
import { codexFolders, type Defaults, Surroundings } from "./surroundings.js";
import { commandVariables } from "./variables.js";
import { View } from "./view.js";

export interface Terms extends ConfinementOptions {
  tenant?: Tenant;
  /** Whether somebody may let a command out of the sandbox. Codex allows that only while no path is denied. */
  mayEscalate: boolean;
  /** Names the private temporary folder. */
  scratch: string;
  settings: Settings;
  /** For a Codex that takes no workspace roots with a turn: the profile alone says what is writable. */
  fixedMode?: boolean;
}

/** How a thread is loaded, and its turn started, so that it is confined. */
export interface Plan {
  cwd: string | undefined;
  /** Absent where reads are not limited. */
  profile?: Profile;
  /** Further settings to load it with. */
  config: ConfigOverrides;
  /** What the turn may write. If it is set, the turn must send no `sandboxPolicy`, which would throw the profile away. */
  workspaceRoots?: string[];
  view?: View;
  /** Whether any path is denied, so that no command can leave the sandbox. */
  isSealed: boolean;
  /** The skills that must not load. */
  skillsOff: string[];
  /** Differs when the host asks for something else that only loading the thread anew can give. */
  limits: string;
}

const NO_DEFAULTS: Defaults = { needed: [], useful: [], hidden: [], variables: {} };
// What one conversation says must not reach another, nor the host's project reach either.
const OF_A_TENANT = { "features.memories": false, project_root_markers: [] };

/** Gives the confinement of every kind of thread: a plain one, a reviewer's, a conversation's and a terminal's. */
export class Confinement {
  readonly scratch: string;
  readonly #link: Link;
  readonly #terms: Terms;
  readonly #surroundings: Surroundings;
  #knowsSkills = false;

  constructor(link: Link, terms: Terms) {
    this.scratch = terms.scratch;
    this.#link = link;
    this.#terms = terms;
    this.#surroundings = new Surroundings(link, terms.tenant);
  }

  /** `sandbox` is resolved already. Without `cwd`, the thread works where the server does. */
  async plan(sandbox: SandboxDetail, cwd: string | undefined): Promise<Plan> {
    const { denyRead = [], readableRoots } = sandbox;
    const config = this.#terms.tenant ? OF_A_TENANT : {};
    const isolated = isIsolated(this.#terms, sandbox);
    if (isolated || readableRoots) {
      const site = await siteOf(this.#link);
      if (site.fault) throw site.fault;
      if (sandbox.mode === "workspace-write" && !site.mayWrite)
        throw new CodexError("containment_failed", "A managed policy forbids workspace-write. Use read-only.");
      const plan = await this.#allowList(site, sandbox, site.real(cwd ?? site.cwd), isolated);
      const limits = JSON.stringify([isolated, sandbox.network ?? false, denyRead, readableRoots, plan.view?.write]);
      return { ...plan, config: { ...plan.config, ...config }, limits, cwd: cwd && site.real(cwd) };
    }
    const ofPlatform = await this.#requireSandbox(sandbox);
    const limits = Object.keys(ofPlatform).join();
    if (denyRead.length === 0)
      return { config: { ...config, ...ofPlatform }, isSealed: false, skillsOff: [], limits, cwd };
    // A turn's `sandboxPolicy` keeps a profile's denied paths, so this one needs nothing else.
    const profile = profileOf({ extends: ":read-only", filesystem: entries(denyRead, "deny") });
    const nothing = { needed: [], own: cwd ? [cwd] : [], writable: [], useful: ["/"], hidden: [] };
    const view = new View({ ...nothing, alwaysDenied: denyRead, isOurs: false });
    return { profile, config, view, isSealed: true, skillsOff: [], limits: JSON.stringify(denyRead), cwd };
  }

  /** For a thread that no lane looks after. A conversation's folder may be in use by another. */
  async abandon(): Promise<void> {
    if (!this.#terms.tenant) await removeScratch(this.#link, this.scratch);
  }

  /** Codex itself completes a turn in which no command could run. Gives the settings that the platform needs. */
  async #requireSandbox({ mode, denyRead = [] }: SandboxDetail): Promise<ConfigOverrides> {
    const { connection, local } = this.#link;
    if (!local || mode === "danger-full-access") return {};
    if (process.platform === "win32" && denyRead.length === 0)
      return mode === "workspace-write" ? windowsSandbox(connection, this.#terms.settings.windows?.sandbox) : {};
    const { fault } = await siteOf(this.#link);
    if (fault) throw fault;
    return {};
  }

  async #allowList(
    site: Site,
    sandbox: SandboxDetail,
    cwd: string,
    isolated: boolean,
  ): Promise<Omit<Plan, "limits" | "cwd">> {
    const { tenant, mayEscalate, settings, passEnv = [], fixedMode } = this.#terms;
    const denyRead = (sandbox.denyRead ?? []).map(site.real);
    const readableRoots = (sandbox.readableRoots ?? []).map(site.real);
    const writable = sandbox.mode === "workspace-write" ? this.#writable(site, sandbox, cwd) : [];
    if (isolated) requireProgramsOutOfReach(site, writable);
    const isSealed = denyRead.length > 0 || (isolated && !mayEscalate);
    const scratch = site.scratches.pathOf(this.scratch);
    const temp = isolated && site.mayWrite ? [join(scratch, "tmp")] : [];

    const roots = [...readableRoots, ...(sandbox.writableRoots ?? []).map(site.real)];
    const path = settings.shell_environment_policy?.set?.PATH ?? site.path;
    const look = async (): Promise<Defaults> => {
      await site.scratches.ensure(this.scratch);
      return this.#surroundings.look({ site, cwd, roots, scratch, path, hides: isSealed });
    };
    // Reading every skill again would be most of what confinement adds to a turn.
    const forceReload = !this.#knowsSkills;
    this.#knowsSkills ||= isolated;
    const [skills, defaults] = isolated
      ? await Promise.all([listSkills(this.#link.connection, cwd, { forceReload }), look()])
      : [[], NO_DEFAULTS];
    if (isolated && tenant && defaults.hidden.includes(cwd)) {
      const message = `${cwd} cannot be hidden from a conversation, since it is also cwd. Give the conversation another folder.`;
      throw new CodexError("invalid_option", message);
    }

    const ownCwd = tenant && holds(join(site.codexHome, "conversations"), cwd) ? [cwd] : [];
    const copies = defaults.gitCopies ? [defaults.gitCopies] : [];
    const databases = isolated && settings.sqlite_home ? [site.real(settings.sqlite_home)] : [];
    const allowed = (paths: string[]): string[] => paths.filter((one) => !inAny(denyRead, one));
    const isSeatbelt = site.disk.isOurs && process.platform === "darwin";
    const view = new View({
      needed: [cwd, ...site.codexFiles, ...readableRoots, ...allowed(defaults.needed)],
      own: [...temp, ...copies, ...ownCwd, ...(tenant?.readable ?? []).map(site.real)],
      writable,
      useful: allowed([...defaults.useful, ...(isSeatbelt ? SEATBELT_SYSTEM.filter(entryAt) : [])]),
      hidden: isSealed ? [...defaults.hidden, ...databases] : [],
      alwaysDenied: denyRead,
      isOurs: site.disk.isOurs,
    });

    if (isSeatbelt) requireOutsideSharedTemp([cwd, ...view.hidden]);
    const programs = programsToProtect(site, writable);

    // We write into the copies, so commands must not. In a denied folder that takes a writable one around them.
    const aroundCopies = copies.filter((one) => view.write.includes(one)).map((one) => dirname(one));
    const workspaceRoots =
      writable.length > 0 ? [...writable, ...foldersToPin([...view.denied, ...programs], writable)] : [];
    const filesystem = {
      ...(isSealed && !view.read.includes("/") && { ":root": "deny" }),
      ":minimal": "read",
      ...entries([...view.read, ...programs], "read"),
      ...entries([...temp, ...view.write, ...aroundCopies], "write"),
      ...entries(copies, "read"),
      ...(fixedMode ? entries(workspaceRoots, "write") : site.mayWrite && { ":workspace_roots": { ".": "write" } }),
      ...entries(view.denied, "deny"),
    };
    const profile = profileOf({ filesystem, network: { enabled: sandbox.network ?? false } });
    // Codex trusts a folder that is writable as a thread starts, and saves that in the user's config.toml.
    const config: ConfigOverrides = inAny(view.write, cwd) ? { projects: { [cwd]: { trust_level: "untrusted" } } } : {};
    if (!isolated) return { profile, config, workspaceRoots, view, isSealed, skillsOff: [] };

    const ofCodex = skills.length > 0 ? codexFolders(site) : [];
    const mayLoad = (skill: string): boolean => view.shows(skill) || inAny(ofCodex, skill);
    const skillsOff = skills.map((skill) => skill.path).filter((skill) => !mayLoad(site.real(skill)));
    const rules = skillsOff.sort().map((skill) => ({ path: skill, enabled: false }));
    const { top = cwd } = defaults;
    const leadsOut = site.disk.isOurs && docsLeadOut(view, { cwd, top }, settings.project_doc_fallback_filenames ?? []);
    Object.assign(
      config,
      commandVariables(passEnv, settings.shell_environment_policy, {
        TMPDIR: join(scratch, "tmp"),
        ...defaults.variables,
      }),
      rules.length > 0 && { "skills.config": [...(settings.skills?.config ?? []), ...rules] },
      leadsOut && { project_doc_max_bytes: 0 },
      !defaults.top && { project_root_markers: [] },
    );
    return { profile, config, workspaceRoots, view, isSealed, skillsOff };
  }

  #writable({ real, disk }: Site, { writableRoots = [], writableTemp }: SandboxDetail, cwd: string): string[] {
    const own = disk.isOurs ? [realPath(this.#link.launch?.env?.TMPDIR || tmpdir())] : [];
    return [...new Set([cwd, ...writableRoots.map(real), ...(writableTemp ? [real("/tmp"), ...own] : [])])];
  }
}

/** A path is protected by its name, so moving a folder above it would lay it open. A writable root cannot be moved. */
function foldersToPin(paths: string[], writable: string[]): string[] {
  const roots = outermost(writable);
  const above = paths.flatMap((path) => ancestry(dirname(path)));
  // Codex keeps these read-only, which a root of their own would undo.
  const isProtected = (folder: string): boolean => /\/\.(git|codex|agents)(\/|$)/.test(folder);
  return [...new Set(above)].filter(
    (folder) => inAny(roots, folder) && !writable.includes(folder) && !isProtected(folder) && entryAt(folder),
  );
}
