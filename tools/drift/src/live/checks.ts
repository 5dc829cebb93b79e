import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "@codex-harness/internal";
import { CodexError, type ErrorCode } from "@codex-harness/protocol";
import type { Codex, Outcome, Thread, ThreadOptions } from "@codex-harness/runtime";
import { type ModelReply, type ScriptedHome, say, shell, stall } from "@codex-harness/testing";

/** A connection and a throwaway home that one check has to itself. */
export interface Stage {
  codex: Codex;
  home: ScriptedHome;
  /** Starts a second server on the same home. It is closed when the check ends. */
  connectAgain(): Promise<Codex>;
}

const MAX_INPUT = 1_048_576;

/** Each throws to say what Codex did instead of what the packages rely on. */
export const CHECKS: Record<string, (stage: Stage) => Promise<void>> = {
  async handshake({ codex }) {
    demand(codex.version, "The reply to initialize names no version.");
  },

  async "hooks/list"({ codex, home }) {
    const hooks = { Stop: [{ hooks: [{ type: "command", command: "echo stop" }] }] };
    await writeFile(join(home.codexHome, "hooks.json"), JSON.stringify({ hooks }));
    const hook = (await codex.request("hooks/list", { cwds: [home.cwd] })).data[0]?.hooks[0];
    demand(hook?.key && hook.currentHash, "The home's hook is not listed with a key and a hash.");
    demand(hook.trustStatus === "untrusted", `A hook that nobody trusted is ${hook.trustStatus}.`);
  },

  async "thread/start"(stage) {
    const { model, cwd } = await open(stage);
    demand(model && cwd === stage.home.cwd, `The thread has the model ${model} and the folder ${cwd}.`);
  },

  async "a turn"(stage) {
    stage.home.model.enqueue(say(["Hel", "lo"]));
    const turn = (await open(stage)).send("Go");
    let streamed = "";
    for await (const event of turn) if (event.type === "text") streamed += event.delta;
    const { text, usage, error } = await turn.outcome;
    if (error) throw error;
    demand(text === "Hello" && streamed === text, `"Hello" was streamed as "${streamed}" and ended as "${text}".`);
    demand(usage.totalTokens > 0, "The turn reported no usage.");
  },

  async "the sandbox"(stage) {
    const { cwd, model } = stage.home;
    await writeFile(join(cwd, "given.txt"), "readable");
    await play(stage, await open(stage), shell("cat given.txt; echo no > denied.txt"), "Done");
    const output = model.requests.at(-1)?.toolOutput;
    demand(output?.includes("readable"), `A command could not read in the sandbox: ${output}`);
    demand(!existsSync(join(cwd, "denied.txt")), "A command wrote a file in the read-only sandbox.");
    await play(stage, await open(stage, { sandbox: "workspace-write" }), shell("echo yes > allowed.txt"), "Done");
    demand(existsSync(join(cwd, "allowed.txt")), "A command could not write in the workspace-write sandbox.");
  },

  async "a refusal"(stage) {
    let asked = false;
    const approve = (): boolean => {
      asked = true;
      return false;
    };
    const command = shell("echo no > refused.txt", { escalate: true });
    const { items } = await play(stage, await open(stage, { approve }), command, "Done");
    demand(asked, "Codex did not ask for approval.");
    demand(!existsSync(join(stage.home.cwd, "refused.txt")), "Codex ran a command that was declined.");
    // A reply that Codex cannot read also stops the command, but leaves it as failed.
    const status = items.find((item) => item.type === "commandExecution")?.status;
    demand(status === "declined", `The declined command ended as ${status}.`);
  },

  async "errors about threads"(stage) {
    const { codex, home } = stage;
    await refused("thread_not_found", codex.resumeThread(crypto.randomUUID()));
    await refused("thread_not_found", codex.resumeThread("nonsense"));
    // Only a paginated thread has a single writer in every version.
    const thread = await codex.startThread({ cwd: home.cwd, params: { historyMode: "paginated" } });
    await play(stage, thread, "Done");
    const other = await stage.connectAgain();
    await refused("thread_held", other.resumeThread(thread.id));
    await codex.request("thread/archive", { threadId: thread.id });
    await refused("thread_archived", codex.resumeThread(thread.id));
  },

  async "errors about turns"(stage) {
    const { codex, home } = stage;
    const thread = await open(stage);
    const threadId = thread.id;
    const input = (text: string) => [{ type: "text" as const, text }];
    const steer = (expectedTurnId: string) =>
      codex.request("turn/steer", { threadId, expectedTurnId, input: input("More") });
    const { turnId = "" } = await play(stage, thread, "Done");
    await refused("no_active_turn", steer(turnId));
    await refused("no_active_turn", codex.request("turn/interrupt", { threadId, turnId }));
    await refused(
      "input_too_large",
      codex.request("turn/start", { threadId, input: input("x".repeat(MAX_INPUT + 1)) }),
    );

    home.model.enqueue(stall());
    const started = new Promise<string>((resolve) =>
      codex.onNotification("turn/started", ({ turn }) => resolve(turn.id)),
    );
    await codex.request("thread/compact/start", { threadId });
    await refused("not_steerable", steer(await started));
  },
};

function demand(holds: unknown, problem: string): asserts holds {
  if (!holds) throw new Error(problem);
}

function open({ codex, home }: Stage, options: ThreadOptions = {}): Promise<Thread> {
  return codex.startThread({ cwd: home.cwd, ...options });
}

async function play({ home }: Stage, thread: Thread, ...replies: ModelReply[]): Promise<Outcome> {
  home.model.enqueue(...replies);
  const outcome = await thread.send("Go").outcome;
  if (outcome.error) throw outcome.error;
  return outcome;
}

/** These codes come from matching Codex's wording, which no schema shows. */
async function refused(code: ErrorCode, call: Promise<unknown>): Promise<void> {
  const error = await call.then(
    () => new Error("The request succeeded."),
    (cause: unknown) => cause,
  );
  demand(error instanceof CodexError && error.code === code, `Expected ${code}. ${messageOf(error)}`);
}
