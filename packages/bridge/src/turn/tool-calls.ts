import { fingerprint, settlesWithin } from "@codex-harness/internal";
import type { HostCall } from "@codex-harness/runtime";
import {
  failedCall,
  type History,
  type ModelCall,
  plainName,
  type RunnableCall,
  type ToolCallResponse,
  textOfResult,
  UNKNOWN_RESULT,
} from "@codex-harness/runtime/internal";
import { type EntryBody, shorten } from "../api/transcript.js";
import { ALL } from "../ledger/transcript.js";
import type { StoredCall } from "../state/state.js";
import type { Workbench } from "./services.js";

// Codex shows the model about this much of a result.
const MAX_RECORDED_CHARACTERS = 48_000;
const MAX_TOLD_CHARACTERS = 4000;
/** How long the end of a turn that was stopped waits for the records of the calls that it cut short. */
const LAST_RECORDS_MS = 2000;
const UNAPPROVED =
  "The host was restarted while it waited for a person's approval, so the step that needed it was not taken. " +
  "Try that step again to ask anew. Any other step may have taken effect.";

const responseOf = ({ response }: StoredCall): ToolCallResponse =>
  (response as ToolCallResponse | undefined) ?? failedCall(UNKNOWN_RESULT);

export const lastRecordsOf = ({ toolCalls }: Workbench): Promise<boolean> =>
  settlesWithin(LAST_RECORDS_MS, Promise.allSettled(toolCalls));

/** Sees to it that no host tool runs twice for one job, however often that is cut. */
export class ToolCalls {
  readonly #bench: Workbench;
  readonly #token: string;
  #earlier: StoredCall[] = [];
  /** Those of an earlier attempt whose results the model has not seen. The same call again gets the stored result. */
  #unseen: StoredCall[] = [];
  /** When the history last had the result of every call. */
  #settledAt = 0;

  constructor(bench: Workbench, jobToken: string) {
    this.#bench = bench;
    this.#token = jobToken;
  }

  async load(): Promise<void> {
    const { ledger } = this.#bench;
    const [from = 0, before = 0] = ledger.state.job?.calls ?? [];
    const records = from < before ? await ledger.records({ kind: "call", from, before, limit: ALL }) : [];
    this.#earlier = records.map(({ value }) => value as StoredCall);
  }

  /** Call before the turn goes on from this history. Returns what the history will not tell the model. */
  goOnFrom(history: History | undefined, { wasCut, wasInterrupted }: Record<string, boolean>): string | undefined {
    // A turn that fails does so at a request to the model, which holds every result.
    const isSeen = ({ at = Infinity }: StoredCall): boolean =>
      history !== undefined && (!wasCut || (!wasInterrupted && at < history.settledAt));
    this.#settledAt = history?.settledAt ?? 0;
    const open = history?.openCalls.map((call) => this.#storedFor(call)) ?? [];
    this.#unseen = this.#earlier.filter((call) => !isSeen(call) && !open.includes(call));
    const isNews = this.#unseen.some((call) => call.at !== undefined);
    // Later results must not make these look seen, should the turn be cut again.
    for (const [index, call] of this.#earlier.entries()) {
      if (call.at && this.#unseen.includes(call))
        this.#bench.ledger.apply({ type: "called", index, call: { ...call, at: undefined } });
    }
    const isInScript = history?.openCalls.some(({ isScript }) => isScript);
    const cut = "The host was restarted during this turn. The user did not interrupt it, so go on.";
    const isUntold = wasInterrupted || (history && isNews && !isInScript);
    return isUntold ? [cut, this.#listing()].filter(Boolean).join(" ") : undefined;
  }

  explainCut(open: ModelCall): string | undefined {
    const call = this.#storedFor(open);
    if (call) return `${responseOf(call).success ? "" : "The tool call failed: "}${textOfResult(responseOf(call))}`;
    const cut = "The host was restarted while this ran, and what it had stored is gone.";
    const made = open.isScript && this.#unseen.length > 0 ? [cut, this.#listing()] : [];
    const unapproved = this.#bench.ledger.state.job?.wasUnapproved ? [UNAPPROVED] : [];
    return [...unapproved, ...made].join(" ") || undefined;
  }

  recall(
    { callId, name, input }: HostCall,
    { providerId, repeated }: { providerId: string; repeated: boolean },
  ): ToolCallResponse | undefined {
    const key = this.#earlier.length > 0 && fingerprint([input]);
    const isSame = (call: StoredCall): boolean => call.name === name && call.input === key;
    const isThis = (call: StoredCall): boolean =>
      call.ownId ? call.ownId === callId : call.callId === providerId && (isSame(call) || !call.input);
    const pending = repeated ? this.#earlier.findLast(isThis) : undefined;
    const at = this.#unseen.findIndex(isSame);
    const call = pending ?? (at < 0 ? undefined : this.#unseen.splice(at, 1)[0]);
    return call && responseOf(call);
  }

  /** Commits a call before it runs, and its result after. `isCut` says that a failure is not really the tool's. */
  record(
    { call, asked, providerId, isBlocked, run }: RunnableCall,
    turn: { isCut: boolean; record(...entries: EntryBody[]): unknown },
  ): Promise<ToolCallResponse> {
    // The cut is what refused it. With no record, the next attempt can make it and ask anew.
    if (isBlocked && turn.isCut) return run();
    const { ledger, calls, toolCalls, services } = this.#bench;
    const { erasures } = ledger;
    const index = ledger.state.job?.calls[1] ?? 0;
    const at = Date.now();
    const store = (response?: ToolCallResponse): Promise<void> => {
      const ids = { callId: providerId, ownId: call.callId };
      const stored = { ...ids, name: call.name, input: fingerprint([asked.input]), at, response };
      const { job } = ledger.state;
      // A sub-agent's call after its turn has ended is never made again.
      if (job?.token === this.#token && job.phase !== "ended") ledger.apply({ type: "called", index, call: stored });
      return ledger.fence();
    };
    const running = (async () => {
      await store();
      const startedAt = performance.now();
      const response = await calls.blocking(`the tool ${call.name}`, run);
      services.metrics?.toolEnded(call.name, response.success, performance.now() - startedAt);
      if (turn.isCut && !response.success && !isBlocked) return response;
      // A hook that is slow must not leave the result unknown.
      const stored = calls.hooks.toolResultPersist && store(response).catch(() => {});
      const entry = await this.#entryFor(call, response);
      if (entry && ledger.erasures === erasures) turn.record(entry);
      await (stored ?? store(response));
      return response;
    })().finally(() => toolCalls.delete(running));
    toolCalls.add(running);
    return running;
  }

  /** Where ids repeat, an open call may never have reached the host, and an earlier one must not pass for it. */
  #storedFor({ providerId, name, input, sharesId }: ModelCall): StoredCall | undefined {
    const isSame = ({ at = Infinity, ...stored }: StoredCall): boolean =>
      at >= this.#settledAt &&
      [stored.name, plainName(stored.name)].includes(name) &&
      stored.input === fingerprint([input]);
    return this.#earlier.findLast((call) => call.callId === providerId && (!sharesId || isSame(call)));
  }

  #listing(): string {
    const lines = this.#unseen.map(
      (call) => `- ${call.name}: ${shorten(textOfResult(responseOf(call)), MAX_TOLD_CHARACTERS)}`,
    );
    const heading =
      "These calls to the host's tools were made. The same call again gets the same result, and runs nothing.";
    return lines.length > 0 ? [heading, ...lines].join("\n") : "";
  }

  async #entryFor(call: HostCall, response: ToolCallResponse): Promise<EntryBody | undefined> {
    const { calls } = this.#bench;
    const whole = { input: call.input, text: textOfResult(response) };
    try {
      const changes =
        calls.hooks.toolResultPersist &&
        (await calls.runHook("toolResultPersist", undefined, () =>
          calls.hooks.toolResultPersist?.(structuredClone(whole), call),
        ));
      if (changes === null) return undefined;
      const kept = {
        input: changes?.input ?? whole.input,
        text: shorten(changes?.text ?? whole.text, MAX_RECORDED_CHARACTERS),
      };
      // A value that is not JSON must fail here, and not the commit.
      const { callId, name: tool, sender } = call;
      return JSON.parse(JSON.stringify({ type: "tool", callId, tool, sender, success: response.success, ...kept }));
    } catch (error) {
      // The call is left out of the transcript, since the hook may have been about to remove a secret.
      return void calls.log.failure("toolResultPersist", error);
    }
  }
}
