import { isDeepStrictEqual } from "node:util";
import { existingFolder } from "@codex-harness/internal";
import {
  type CodexError,
  type Sandbox,
  sandboxPolicy,
  type ThreadItem,
  type TurnStartParams,
} from "@codex-harness/protocol";
import type { Confinement } from "../confinement/confinement.js";
import { requireEnough } from "../confinement/frozen.js";
import type { SandboxDetail } from "../sandbox/resolve.js";
import { type Briefing, readTold, tell } from "./briefing.js";
import { requireLiveSandbox } from "./dead-sandbox.js";
import type { Lane } from "./lane.js";
import { confined, type Opening, refuseOwnProfile } from "./opening.js";
import { reopen } from "./reopen.js";

interface Setup {
  cwd: string;
  opening: Opening;
  confinement: Confinement;
  briefing: Briefing;
  isNew: boolean;
  checkLogin?(): Promise<void>;
}

/** Keeps a thread loaded as one handle wants it. */
export class Loader {
  /** Whether Codex has yet to write the thread's file. */
  unsaved: boolean;
  readonly #lane: Lane;
  readonly #setup: Setup;
  /** The roots that the coming turn may write, if its profile lists what can be read. */
  #workspaceRoots: string[] | undefined;
  /** In a thread that is never saved: what should be hidden, but appeared during its own turns. */
  readonly #seen = new Set<string>();

  constructor(lane: Lane, setup: Setup) {
    this.#lane = lane;
    this.#setup = setup;
    this.unsaved = setup.isNew;
    Object.assign(lane, { cwd: setup.cwd, opening: setup.opening, scratch: setup.confinement.scratch });
  }

  /** Sees to it that the next turn runs in this handle's folder, config and sandbox, and wakes nothing that was stopped. */
  ready(sandbox: SandboxDetail, signal: AbortSignal): Promise<void> {
    return this.#lane.readying(() => this.#ready(sandbox, signal));
  }

  async #ready(sandbox: SandboxDetail, signal: AbortSignal): Promise<void> {
    const lane = this.#lane;
    const { cwd, confinement, briefing } = this.#setup;
    await this.#setup.checkLogin?.();
    // Codex would complete a turn in which no command and no hook could start.
    if (lane.link.local) existingFolder("The thread's folder", cwd);
    if (lane.lastSandbox && !isDeepStrictEqual(lane.lastSandbox, sandbox)) await lane.endScripts();
    lane.lastSandbox = sandbox;
    if (await lane.otherWriters.haveWritten()) {
      lane.loadedWith = undefined;
      if (lane.rolloutPath) lane.told = await readTold(lane.link, lane.rolloutPath);
    }
    const plan = await confinement.plan(sandbox, cwd);
    signal.throwIfAborted();
    this.#workspaceRoots = plan.workspaceRoots;
    const opening = confined(this.#setup.opening, plan);
    if (isDeepStrictEqual(lane.loadedWith, opening)) lane.plan = plan;
    else if (!lane.rolloutPath) requireEnough(lane.plan, plan, this.#seen);
    else {
      await this.#load(
        opening,
        !isDeepStrictEqual([plan.profile, plan.config], [lane.plan?.profile, lane.plan?.config]),
      );
      lane.plan = plan;
    }
    await lane.link.mcpServers.revive();
    if (lane.told) lane.told = await tell(lane.link, lane.threadId, briefing, lane.told);
  }

  /** Adds the sandbox to a turn's params. */
  async startTurn<Reply>(
    sandbox: SandboxDetail,
    params: TurnStartParams,
    send: (params: TurnStartParams) => Promise<Reply>,
  ): Promise<Reply> {
    const lane = this.#lane;
    const roots = this.#workspaceRoots;
    // Codex takes a profile or a policy, and not both.
    if (!roots && params.permissions) return send(params);
    // Sent with every turn, since Codex forgets the policy on a resume and falls back to the home's.
    if (!roots) return send({ ...params, sandboxPolicy: sandboxPolicy(sandbox as Sandbox) });
    refuseOwnProfile(params);
    // Naming the roots costs Codex some 20 ms. On a shared server another client may have changed them.
    if (lane.link.local && isDeepStrictEqual(lane.workspaceRoots, roots)) return send(params);
    lane.workspaceRoots = undefined;
    const reply = await send({ ...params, runtimeWorkspaceRoots: roots });
    lane.workspaceRoots = roots;
    return reply;
  }

  async concludeTurn(sandbox: SandboxDetail, items: ThreadItem[]): Promise<void> {
    this.unsaved = false;
    if (sandbox.mode !== "danger-full-access") await requireLiveSandbox(this.#lane, items);
    if (this.#lane.rolloutPath || !this.#workspaceRoots?.length) return;
    const { confinement, cwd } = this.#setup;
    const now = await confinement.plan(sandbox, cwd).catch(() => undefined);
    for (const path of now?.view?.denied ?? []) this.#seen.add(path);
  }

  async #load(opening: Opening, changesReads: boolean): Promise<void> {
    if (this.unsaved && changesReads) await this.#save();
    await reopen(this.#lane, opening).catch((error: CodexError) => {
      // A thread that Codex never saved was stopped before the model was asked, so it has no script to end.
      if (error.code !== "thread_not_found" || !this.unsaved || changesReads) throw error;
      this.#lane.loadedWith = opening;
    });
  }

  /** Codex can load a thread anew only from its file, which it writes with the first item. */
  async #save(): Promise<void> {
    const { link, threadId } = this.#lane;
    const content = [{ type: "input_text", text: "The host limits which files can be read." }];
    await link.connection.request("thread/inject_items", {
      threadId,
      items: [{ type: "message", role: "developer", content }],
    });
    this.unsaved = false;
  }
}
