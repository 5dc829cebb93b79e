import { once } from "node:events";
import { createInterface } from "node:readline/promises";
import { CodexError } from "@codex-harness/runtime";
import { type Session, type SuperviseOptions, supervise } from "@codex-harness/supervision";
import { Command } from "commander";
import { type ChatFlags, openChat, withChatFlags } from "../chat/open.js";
import { type CommonFlags, command, EXIT, parseCount, type Subcommand } from "../command.js";
import { print, printError, printJson } from "../terminal/output.js";

interface Flags extends CommonFlags {
  url?: string;
}

const onServer = (name: string, description: string, json = true): Command =>
  command(name, description, { json }).option(
    "--url <url>",
    "a running app-server; its token is read from CODEX_HARNESS_TOKEN",
  );

const serverOf = ({ codex, codexHome, url }: Flags): SuperviseOptions => ({
  codexPath: codex,
  codexHome,
  url,
  token: process.env.CODEX_HARNESS_TOKEN,
});

/** An id in full is taken as it is, and anything shorter must begin exactly one thread's. */
async function fullId(prefix: string, flags: Flags, signal: AbortSignal): Promise<string> {
  if (!/^[0-9a-f-]{1,35}$/i.test(prefix)) return prefix;
  await using supervisor = await supervise({ ...serverOf(flags), signal });
  const ids: string[] = [];
  for await (const { id } of supervisor.sessions({ signal })) if (id.startsWith(prefix.toLowerCase())) ids.push(id);
  if (ids.length > 1) {
    throw new CodexError(
      "invalid_option",
      `${ids.length} threads begin with ${prefix}, such as ${ids.slice(0, 5).join(", ")}. Give more of the id.`,
    );
  }
  if (ids[0]) return ids[0];
  throw new CodexError("thread_not_found", `No thread's id begins with ${prefix}. Check the id and the home.`);
}

export const sessionsCommand: Subcommand = (signal) =>
  new Command("sessions")
    .description("list, show, archive or continue the threads of a Codex home")
    .exitOverride()
    .addCommand(
      onServer("list", "list the threads that are not archived")
        .option("--search <text>", "only those with this in their name or first message")
        .option("--cwd <dir>", "only those in exactly this folder")
        .option("--limit <count>", "only this many", parseCount)
        .action((flags) => list(flags, signal)),
      { isDefault: true },
    )
    .addCommand(
      onServer("show", "show a thread and what was said in it")
        .argument("<id>")
        .action(async (id, flags) => show(await fullId(id, flags, signal), flags, signal)),
    )
    .addCommand(
      onServer("archive", "archive a thread with all that it spawned")
        .argument("<id>")
        .option("--yes", "confirm that no other process is running it, without being asked")
        .action(async (id, flags) => archive(await fullId(id, flags, signal), flags, signal)),
    )
    .addCommand(
      withChatFlags(onServer("continue", "chat on a branch of a thread, which stays as it is", false))
        .argument("<id>")
        .action(async (id, flags) => branch(await fullId(id, flags, signal), flags, signal)),
    );

async function list(
  flags: Flags & { search?: string; cwd?: string; limit?: number },
  signal: AbortSignal,
): Promise<void> {
  await using supervisor = await supervise({ ...serverOf(flags), signal });
  const sessions: Session[] = [];
  for await (const session of supervisor.sessions({ search: flags.search, cwd: flags.cwd, signal })) {
    if (sessions.push(session) === flags.limit) break;
  }
  if (flags.json) return printJson(sessions);
  const row = (id: string, activity: string, updated: string, source: string, title: string): string =>
    `${id.padEnd(36)}  ${activity.padEnd(8)}  ${updated.padEnd(16)}  ${source.padEnd(9)}  ${title}\n`;
  print(sessions.length > 0 ? row("ID", "ACTIVITY", "UPDATED (UTC)", "SOURCE", "TITLE") : "No sessions.\n");
  for (const { id, activity, updatedAt, source, title } of sessions)
    print(row(id, activity, minuteOf(updatedAt), source, title));
}

const minuteOf = (time: number): string => new Date(time).toISOString().slice(0, 16).replace("T", " ");

async function show(id: string, flags: Flags, signal: AbortSignal): Promise<void> {
  await using supervisor = await supervise({ ...serverOf(flags), signal });
  const session = await supervisor.session(id, { signal });
  const { messages, truncated } = await supervisor.history(id, { signal });
  if (flags.json) return printJson({ ...session, messages, truncated });
  const actions = Object.entries(session.actions).map(
    ([name, action]) => `${name}: ${action.allowed ? "allowed" : `no. ${action.reason}`}`,
  );
  const about = [session.title, `id: ${id}`, `folder: ${session.cwd}`, `activity: ${session.activity}`, ...actions];
  const said = messages.map(({ role, text }) => `\n${role}:\n${text.replace(/^/gm, "  ")}`);
  print(`${[...about, ...(truncated ? ["\n(Earlier messages are left out.)"] : []), ...said].join("\n")}\n`);
}

async function archive(id: string, flags: Flags & { yes?: boolean }, signal: AbortSignal): Promise<void> {
  await using supervisor = await supervise({ ...serverOf(flags), signal });
  const { title } = await supervisor.session(id, { signal });
  try {
    if (!flags.yes && !(await confirm(title, signal))) throw new CodexError("action_refused", "Nothing was archived.");
    const archived = await supervisor.archive(id, { confirmNoOtherRunner: true, signal });
    if (flags.json) printJson({ archived });
    else print(`Archived ${archived.join(", ")}.\n`);
  } catch (error) {
    if (!(error instanceof CodexError) || error.code !== "action_refused") throw error;
    if (flags.json) printJson({ archived: [], error });
    printError(error.message);
    process.exitCode = EXIT.badResult;
  }
}

async function confirm(title: string, signal: AbortSignal): Promise<boolean> {
  if (!process.stdin.isTTY) throw new CodexError("invalid_option", "There is no terminal to ask on. Pass --yes.");
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const question = `Archive "${title}"?\nCodex cannot tell whether another program is running it. Is it closed everywhere? [y/N] `;
  const answer = await Promise.race([lines.question(question, { signal }), once(lines, "close")]).catch(() => "");
  lines.close();
  return /^y(es)?$/i.test(String(answer).trim());
}

function branch(id: string, flags: Flags & ChatFlags, signal: AbortSignal): Promise<void> {
  return openChat(
    flags,
    {
      key: `branch:${id}`,
      greeting: `This is a branch of thread ${id}, which stays as it is.`,
      prepare: async () => ({ supervision: serverOf(flags) }),
      conversation: (bridge) => bridge.continueAsBranch(id, undefined, { signal }),
    },
    signal,
  );
}
