// An item has the id that the model's provider gave it, and some providers call every one `call_0`. This gives each
// an id that no other in its turn has, and each call a `callId` that no other has at all.
import { isDeepStrictEqual } from "node:util";
import { fingerprint } from "@codex-harness/internal";
import type { DynamicToolCallParams, ThreadItem, Turn } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { ModelCall } from "../rollout/history.js";

/** Where an id of the provider's was seen. */
interface Sighting {
  threadId: string;
  turnId: string;
  providerId: string;
}

/** One item, or one call that a hook has told of. */
export interface Known extends Sighting {
  /** The provider's, with a number behind it from its second use in the turn. */
  itemId: string;
  /** What the call does, as far as that tells it from another. */
  gist: string | undefined;
  seenBy: Set<"item" | "snapshot" | "PreToolUse" | "PostToolUse">;
  isOpen?: boolean;
  /** As Codex last showed it. Dropped when the turn ends. */
  item?: ThreadItem;
  /** For a call to a host tool: its `callId`, and the reply that it is getting. */
  host?: { callId: string; reply?: Promise<unknown> };
}

type Params = { threadId: string; turnId?: string; itemId?: string; callId?: string; item?: ThreadItem };

/** A command can end some turns after its own. */
const REMEMBERED_TURNS = 50;

const digest = (...parts: unknown[]): string => `call_${fingerprint(parts).slice(0, 32)}`;

/** The `callId` of one of Codex's own tools. */
export const nativeCallId = ({ turnId, itemId }: Pick<Known, "turnId" | "itemId">): string => digest(turnId, itemId);

/** A hook has the command as the model wrote it, and an item has that quoted, behind a shell. */
const gistOfCommand = (command: unknown): string | undefined =>
  typeof command === "string" ? command.replace(/['"\\]/g, "").slice(-200) : undefined;

function gistOf(item: ThreadItem): string | undefined {
  if (item.type === "commandExecution") return gistOfCommand(item.command);
  return "arguments" in item ? digest(item.tool, item.arguments) : undefined;
}

const isAlike = ({ gist: a }: Known, b: string | undefined): boolean =>
  a !== undefined && b !== undefined && (a.endsWith(b) || b.endsWith(a));

/** Tells apart the items and calls of a thread and its sub-agents. */
export class Identities {
  /** By the provider's id, oldest first. */
  readonly #known = new Map<string, Known[]>();
  /** By turn: how often it has made each call to a host tool. */
  readonly #hostCalls = new Map<string, Map<string, number>>();
  readonly #endedTurns: string[] = [];
  /** Until an id repeats, a delta needs no look-up. */
  #hasRepeats = false;

  /** Takes each notification in order, and gives it with our ids. */
  hear(notification: Notification): Notification {
    const { method } = notification;
    const params = notification.params as Params & { turn?: Turn };
    const { threadId, turnId = "", item, itemId } = params;
    if (method === "turn/completed") this.#endTurn(params.turn?.id ?? "");
    if (item && (method === "item/started" || method === "item/completed")) {
      const known = this.#see({ threadId, turnId, providerId: item.id }, item, method === "item/started");
      return known.item === item ? notification : { method, params: { ...params, item: known.item } };
    }
    const known = this.#hasRepeats && itemId !== undefined && this.#latest({ threadId, turnId, providerId: itemId });
    return known ? { method, params: { ...params, itemId: known.itemId } } : notification;
  }

  /** Takes a turn that began before we listened. Codex shows one item for each id, so `ended` has to tell of the rest. */
  catchUp(threadId: string, turn: Turn, ended: ModelCall[] = []): Turn {
    const { id: turnId } = turn;
    for (const { providerId, name, input } of ended) this.#countHostCall(turnId, providerId, digest(name, input));
    const withOurId = (item: ThreadItem): ThreadItem => {
      const known = this.#add({ threadId, turnId, providerId: item.id }, gistOf(item));
      known.seenBy.add("item").add("snapshot");
      return this.#update(known, item, "status" in item && item.status === "inProgress");
    };
    return { ...turn, items: turn.items.map(withOurId) };
  }

  /** The item that a request of Codex's is about. */
  ofRequest(method: string, params: unknown): Known | undefined {
    const { threadId, turnId = "", itemId, command } = params as Params & { command?: string };
    if (method === "item/tool/call") return this.#ofHostCall(params as DynamicToolCallParams);
    if (itemId === undefined) return undefined;
    const at = { threadId, turnId, providerId: itemId };
    const isWanted = (known: Known): unknown => known.isOpen && isAlike(known, gistOfCommand(command));
    // A question or a request for permissions has no item.
    if (!/commandExecution|fileChange/.test(method)) return this.#itemless(at);
    return this.#inTurn(at).findLast(isWanted) ?? this.#latest(at);
  }

  /** The call that a hook of Codex's is about. The first comes before the call's item, which some calls never get. */
  ofHook(event: "PreToolUse" | "PostToolUse", at: Sighting, input: unknown): Known {
    const gist = gistOfCommand((input as { command?: unknown } | null)?.command);
    const earlier = event === "PostToolUse" ? (this.#known.get(at.providerId) ?? []) : [];
    const waiting = earlier.filter(({ threadId, seenBy }) => threadId === at.threadId && !seenBy.has(event));
    const known = waiting.findLast((one) => isAlike(one, gist)) ?? waiting.at(-1) ?? this.#add(at, gist);
    known.seenBy.add(event);
    return known;
  }

  /** The provider's id of an item of the turn that runs. */
  providerIdOf(itemId: string): string {
    return [...this.#known.values()].flat().findLast((known) => known.itemId === itemId)?.providerId ?? itemId;
  }

  /** The items that an approval may refer to. */
  openItems(threadId: string): ThreadItem[] {
    return [...this.#known.values()]
      .flat()
      .flatMap((known) => (known.threadId === threadId && known.isOpen && known.item) || []);
  }

  #see(at: Sighting, item: ThreadItem, starts: boolean): Known {
    const [all, gist] = [this.#inTurn(at), gistOf(item)];
    const itemless = all.filter(({ seenBy }) => !seenBy.has("item"));
    const last = all.at(-1);
    const isRepeat = (known: Known): boolean =>
      known.seenBy.has("snapshot") || isDeepStrictEqual(known.item, { ...item, id: known.itemId });
    // Of two commands that run at once under one id, Codex tells the start of only one.
    const known =
      all.findLast((one) => one.isOpen && one.gist === gist) ??
      itemless.findLast((one) => isAlike(one, gist)) ??
      (item.type === "dynamicToolCall" ? undefined : itemless.findLast(({ seenBy }) => seenBy.has("PreToolUse"))) ??
      (!starts && last && isRepeat(last) ? last : this.#add(at, gist));
    known.seenBy.add("item");
    known.gist = gist;
    this.#update(known, item, starts);
    return known;
  }

  #update(known: Known, item: ThreadItem, isOpen: boolean): ThreadItem {
    known.isOpen = isOpen;
    known.item = known.itemId === item.id ? item : { ...item, id: known.itemId };
    if (item.type !== "dynamicToolCall") return known.item;
    // A host tool meets the host's hooks when it is called.
    known.seenBy.add("PostToolUse");
    if (isOpen) this.#nameHostCall(known);
    return known.item;
  }

  #ofHostCall({ threadId, turnId, callId: providerId, tool, arguments: input }: DynamicToolCallParams): Known {
    const [at, gist] = [{ threadId, turnId, providerId }, digest(tool, input)];
    const known = this.#inTurn(at).findLast((one) => one.isOpen && one.gist === gist) ?? this.#add(at, gist);
    known.isOpen = true;
    this.#nameHostCall(known);
    return known;
  }

  /** It is made of what the rollout holds too, so that a client which attaches comes to the same. */
  #nameHostCall(known: Known): void {
    const { turnId, providerId, gist } = known;
    known.host ??= { callId: digest(turnId, providerId, gist, this.#countHostCall(turnId, providerId, gist)) };
  }

  #countHostCall(turnId: string, providerId: string, gist: string | undefined): number {
    const counts = this.#hostCalls.get(turnId) ?? new Map<string, number>();
    const key = `${gist} ${providerId}`;
    const count = (counts.get(key) ?? 0) + 1;
    this.#hostCalls.set(turnId, counts.set(key, count));
    return count;
  }

  #itemless(at: Sighting): Known {
    const last = this.#inTurn(at).at(-1);
    const known = last?.seenBy.size === 1 && last.seenBy.has("PreToolUse") ? last : this.#add(at, undefined);
    known.seenBy.add("item");
    return known;
  }

  #inTurn({ turnId, providerId }: Sighting): Known[] {
    return this.#known.get(providerId)?.filter((known) => known.turnId === turnId) ?? [];
  }

  #latest(at: Sighting): Known | undefined {
    const all = this.#inTurn(at);
    return all.findLast(({ isOpen }) => isOpen) ?? all.at(-1);
  }

  #add(at: Sighting, gist: string | undefined): Known {
    const { providerId } = at;
    const uses = this.#inTurn(at).length;
    this.#hasRepeats ||= uses > 0;
    const known: Known = { ...at, itemId: uses ? `${providerId}~${uses + 1}` : providerId, gist, seenBy: new Set() };
    this.#known.set(providerId, [...(this.#known.get(providerId) ?? []), known]);
    return known;
  }

  #endTurn(turnId: string): void {
    this.#hostCalls.delete(turnId);
    const [forgotten] = this.#endedTurns.push(turnId) > REMEMBERED_TURNS ? this.#endedTurns.splice(0, 1) : [];
    const stays = (known: Known): boolean =>
      known.turnId === turnId ? known.item?.type === "commandExecution" : known.turnId !== forgotten;
    for (const [providerId, all] of this.#known) {
      const kept = all.filter(stays);
      for (const known of kept) if (known.turnId === turnId) known.item = undefined;
      if (kept.length > 0) this.#known.set(providerId, kept);
      else this.#known.delete(providerId);
    }
  }
}
