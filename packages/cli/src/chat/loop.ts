import { once } from "node:events";
import type { ChatOutcome, Conversation, QueueMode } from "@codex-harness/bridge";
import { messageOf, onAbort } from "@codex-harness/internal";
import { EXIT } from "../command.js";
import type { ChatConsole } from "./console.js";
import type { TerminalHost } from "./host.js";

interface SlashCommand {
  help: string;
  /** Resolves to what to tell the user. */
  run(argument: string): Promise<string | undefined>;
}

const RECAP = 6;

/** Reads lines until the input ends, and then waits for the work that they started. */
export async function chatLoop(
  chat: Conversation,
  host: TerminalHost,
  console: ChatConsole,
  signal: AbortSignal,
): Promise<void> {
  const lines = console.open();
  const pending = new Set<Promise<unknown>>();
  const reported = new WeakSet<ChatOutcome>();
  const report = (outcome: ChatOutcome): undefined => {
    host.endAnswer();
    // Messages that went into one turn share its outcome.
    if (!outcome.error || reported.has(outcome)) return;
    reported.add(outcome);
    if (outcome.status !== "interrupted" && !process.stdin.isTTY) process.exitCode = EXIT.badResult;
    console.line(outcome.undelivered ? "Stopped before Codex saw your message." : outcome.error.message);
  };
  const quit = (): void => {
    lines.close();
    chat.stop().catch(() => {});
  };
  // Piped lines all come at once, so there /quit lets the earlier ones finish.
  const commands = slashCommands(chat, { report, quit: process.stdin.isTTY ? quit : () => lines.close() });

  async function handle(line: string): Promise<string | undefined> {
    // A path such as /etc/hosts is no command.
    const [, name, argument = ""] = /^\/([a-z]+)(?:\s+(.*))?$/.exec(line.trim()) ?? [];
    // Pasted blocks are put in only now, so that nothing in them is a command.
    if (name === undefined) {
      const text = console.expand(line);
      return !host.takesLine(text) && text.trim() ? report(await chat.send(text)) : undefined;
    }
    const help = [...commands].map(([one, command]) => `/${one} ${command.help}`).join("\n");
    return (
      commands.get(name)?.run(console.expand(argument)) ??
      (name === "help" ? help : `There is no command /${name}.\n${help}`)
    );
  }

  lines.on("line", (line) => {
    const work = handle(line)
      .catch(messageOf)
      .then((said) => {
        pending.delete(work);
        if (said) console.line(said);
      });
    pending.add(work);
  });
  lines.on("SIGINT", () => (pending.size > 0 ? chat.stop().catch(() => {}) : quit()));
  const closed = once(lines, "close");
  onAbort(signal, quit);
  await closed;
  host.leave();
  await Promise.all(pending);
}

/** The end of the transcript, for picking up after a restart. */
export async function recap(chat: Conversation): Promise<string[]> {
  const { threadId, branchOf } = await chat.status();
  if (!threadId && !branchOf) return [];
  const { entries } = await chat.transcript();
  const said = entries.flatMap((entry) =>
    entry.type === "user" ? `> ${entry.text}` : entry.type === "assistant" ? entry.text : [],
  );
  return said.slice(-RECAP);
}

function slashCommands(
  chat: Conversation,
  { report, quit }: { report(outcome: ChatOutcome): undefined; quit(): void },
) {
  const commands: Record<string, SlashCommand> = {
    model: {
      help: "[NAME | default]: show or switch the model",
      async run(name) {
        if (name) await chat.configure({ model: name === "default" ? undefined : name });
        return `Model: ${(await chat.status()).model ?? "the default"}`;
      },
    },
    queue: {
      help: "[steer | followup | collect]: what happens to messages typed during a turn",
      async run(mode) {
        if (mode) await chat.configure({ queueMode: mode as QueueMode });
        return `Queue mode: ${(await chat.status()).queueMode}`;
      },
    },
    undo: { help: "take the last turn back; files stay as they are", run: async () => (await chat.undo()).text },
    compact: { help: "have Codex shorten the thread", run: () => chat.compact().then(report) },
    diagnostics: {
      help: "[NOTE]: send Codex's logs of this conversation to OpenAI, after asking",
      run: async (note) => (await chat.diagnostics(note, { channel: "terminal" })).text,
    },
    stop: { help: "interrupt the turn (also Ctrl-C)", run: () => chat.stop().then(() => undefined) },
    new: { help: "begin a new thread", run: () => chat.reset().then(() => "Began a new thread.") },
    quit: { help: "leave (also Ctrl-D)", run: async () => void quit() },
  };
  return new Map(Object.entries(commands));
}
