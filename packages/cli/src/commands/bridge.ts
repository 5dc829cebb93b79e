import { existsSync } from "node:fs";
import { type Conversation, createBridge, fileStore, type ListQuery, type Store } from "@codex-harness/bridge";
import { hasOldFiles, inspect, listed } from "@codex-harness/bridge/internal";
import { after, onAbort, redactor } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import { Command, Option } from "commander";
import { EXIT, parseCount, type Subcommand } from "../command.js";
import { conversationPage, conversationTable, nameOf } from "../terminal/conversation-view.js";
import { print, printError, printJson } from "../terminal/output.js";

interface Flags {
  store: string;
  schema?: string;
  json?: boolean;
}

interface Action {
  run(chat: Conversation): Promise<unknown>;
  /** What to say when it has worked. */
  done: string;
}

/** It outlasts the lease of an owner that has died. */
const WAIT_MS = 60_000;
const STATES = ["idle", "waiting", "running", "asking", "retrying", "busy"];

/** A usage error quotes the argument, which may be a URL with a password. */
const quiet = (name: string, description: string): Command =>
  new Command(name)
    .description(description)
    .configureOutput({ outputError: (text, write) => write(redactor()(text)) })
    .exitOverride();

const onStore = (name: string, description: string): Command =>
  quiet(name, description)
    .requiredOption("--store <dir|url>", "the folder of a fileStore, or a postgres:// URL")
    .option("--schema <name>", "the PostgreSQL schema (default: codex_harness)")
    .option("--json", "print one JSON document");

export const bridgeCommand: Subcommand = (signal) =>
  quiet("bridge", "list, show, stop, retry or forget the conversations of a bot")
    .addCommand(
      onStore("list", "list the conversations")
        .addOption(new Option("--state <state>", "only those in this state; busy is any but idle").choices(STATES))
        .action(list),
    )
    .addCommand(
      onStore("show", "show what a conversation is doing, what waits, and what was said")
        .argument("<id>")
        .option("--limit <count>", "how many entries of the transcript", parseCount, 20)
        .action(show),
    )
    .addCommand(
      onStore("stop", "end a conversation's turn, and give back the messages that are due")
        .argument("<id>")
        .action((id, flags) => act(id, { run: (chat) => chat.stop(), done: "is stopped" }, flags, signal)),
    )
    .addCommand(
      onStore("retry", "put a message that did not complete in line again")
        .argument("<id>")
        .argument("<message>", "the message's id, as show gives it")
        .action((id, message, flags) => {
          const done = `has the message ${nameOf(message)} in line again`;
          return act(id, { run: (chat) => chat.retry(message), done }, flags, signal);
        }),
    )
    .addCommand(
      onStore("forget", "erase a conversation")
        .argument("<id>")
        .action((id, flags) => {
          const done = "is forgotten. Each host erases its threads and files now, or when it next starts";
          return act(id, { run: (chat) => chat.forget(), done }, flags, signal);
        }),
    );

/** Opens the store for reading, which changes nothing in it. */
async function withStore({ store: place, schema }: Flags, work: (store: Store) => Promise<void>): Promise<void> {
  const isUrl = /^postgres(ql)?:\/\//i.test(place);
  // It is not quoted, since a mistyped URL has its password too.
  if (!isUrl && !existsSync(place))
    throw new CodexError("invalid_option", "--store is neither a folder nor a postgres:// URL.");
  if (!isUrl && schema !== undefined) throw new CodexError("invalid_option", "--schema is only for a postgres:// URL.");
  // No other command needs the driver.
  const store = isUrl
    ? (await import("@codex-harness/postgres")).postgresStore({ connectionString: place, schema })
    : fileStore(place);
  await store.open();
  await work(store).finally(() => store.close());
}

function list(flags: Flags & Pick<ListQuery, "state">): Promise<void> {
  return withStore(flags, async (store) => {
    const rows = [];
    for await (const row of listed(store, { state: flags.state })) rows.push(row);
    rows.sort((a, b) => b.activeAt - a.activeAt);
    if (flags.json) printJson(rows);
    else print(conversationTable(rows));
  });
}

const notFound = (id: string): CodexError =>
  new CodexError("invalid_option", `The store has no conversation ${nameOf(redactor()(id))}. See bridge list.`);

function show(id: string, flags: Flags & { limit: number }): Promise<void> {
  return withStore(flags, async (store) => {
    const seen = await inspect(store, id, flags.limit);
    if (!seen) throw notFound(id);
    if (flags.json) printJson(seen);
    else print(conversationPage(seen));
  });
}

function act(id: string, { run, done }: Action, flags: Flags, signal: AbortSignal): Promise<void> {
  return withStore(flags, async (store) => {
    // A bridge would migrate it, and the bot's own release might then no longer open it.
    if (store.directory !== undefined && hasOldFiles(store.directory)) {
      const message = `${store.directory} has the format of an older release. Start a bot of this release on it first.`;
      throw new CodexError("store_failed", message);
    }
    if (!(await store.conversation(id))) throw notFound(id);
    await using bridge = await createBridge({
      store,
      maxConcurrentTurns: 0,
      // With it, the end of a turn that is stopped here is stored for the bot's own `onOutcome`.
      host: { onOutcome() {} },
      logger: { error: printError },
    }).catch(explainLock);
    const giveUp = (): void => void bridge.close().catch(() => {});
    const endings = [onAbort(signal, giveUp), after(WAIT_MS, giveUp)];
    try {
      await run(bridge.conversation(id));
      if (flags.json) printJson({ id, done: true });
      else print(`The conversation ${nameOf(id)} ${done}.\n`);
    } catch (thrown) {
      const error = asBadResult(thrown);
      if (flags.json) printJson({ id, done: false, error });
      printError(error.message);
      process.exitCode = EXIT.badResult;
    } finally {
      for (const end of endings) end();
    }
  });
}

function explainLock(error: CodexError): never {
  if (error.code !== "store_locked") throw error;
  const why = "A bot owns this folder, and only its owner can change it.";
  throw new CodexError(
    "store_locked",
    `${why} Stop the bot first, or have it make the call. list and show still work.`,
  );
}

/** Throws what means that the command could not run. */
function asBadResult(error: unknown): CodexError {
  if (!(error instanceof CodexError) || error.code.startsWith("store_")) throw error;
  if (error.code !== "still_queued") return error;
  return new CodexError(
    "still_queued",
    "No host has carried it out yet. It is stored, and takes effect when one does.",
  );
}
