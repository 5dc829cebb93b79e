import { scriptedHome } from "@codex-harness/testing";
import type { Change } from "../diff/changes.js";
import { type Limits, runProgram } from "../source/program.js";
import { type Argument, isComputed, isFlag, SUBCOMMANDS } from "./commands.js";

/** Stands where a method would, in a change to how Codex is started. */
const LAUNCH = "launch";
const FLAG = /^(--[a-z][\w-]*|-[a-zA-Z])(?:=(.*))?$/s;
const ASKS_FOR_HELP = /^(-h|--help|-V|--version)$/;
const INVALID_VALUE = /^error: invalid value/m;
/** The exit code with which Codex refuses its arguments. */
const USAGE_ERROR = 2;

export interface Launch {
  file: string;
  args: Argument[];
}

interface Refusal extends Pick<Change, "kind" | "path" | "subject" | "message"> {
  line: number;
}

/** Gives Codex's help, or its complaint about these arguments. */
type Ask = (args: string[]) => Promise<string>;

/** The subcommands, flags and values of the project's command lines that this binary refuses. */
export async function refusalsOf(launches: Launch[], codexPath: string, limits: Limits): Promise<Change[]> {
  if (launches.length === 0) return [];
  await using home = await scriptedHome();
  const env = { HOME: home.cwd, USERPROFILE: home.cwd, CODEX_HOME: home.codexHome, NO_COLOR: "1" };
  const failure = { code: "schema_unavailable", advice: "Check that it is a working Codex for this machine." } as const;
  const options = { ...limits, cwd: home.cwd, env, failure, answerCode: USAGE_ERROR, outputKept: 100_000 };
  const answers = new Map<string, string>();
  const ask: Ask = async (args) => {
    const answer = answers.get(args.join(" ")) ?? (await runProgram(codexPath, args, options));
    answers.set(args.join(" "), answer);
    return answer;
  };

  const changes = new Map<string, Change>();
  for (const { file, args } of launches) {
    for await (const { line, ...refusal } of refusalsIn(args, ask)) {
      const key = JSON.stringify([refusal.path, refusal.subject]);
      const methods = { methods: [LAUNCH], marked: [LAUNCH] };
      const uses = changes.get(key)?.uses ?? [];
      if (!uses.some((use) => use.file === file && use.line === line)) uses.push({ method: LAUNCH, file, line });
      changes.set(key, { severity: "breaking", direction: "client-sent", jsonPath: "$", ...refusal, ...methods, uses });
    }
  }
  return [...changes.values()];
}

/**
 * Asks about one argument at a time, since `--help` after a subcommand hides a bad value before it. Nothing can run:
 * a bare word only ever follows `help`, and a flag has its value attached, so that it cannot take `--help` for one.
 */
async function* refusalsIn(args: Argument[], ask: Ask): AsyncGenerator<Refusal> {
  const command: string[] = [];
  let takesSubcommand = true;
  for (let at = 0; at < args.length; at++) {
    const { text, line } = args[at] as Argument;
    const next = args[at + 1];
    if (text === "--") return;
    if (text === undefined) {
      // A subcommand that is chosen at run time has flags of its own.
      const followsCommand = command.length > 0 && args[at - 1]?.text === command.at(-1);
      if (followsCommand && (await takesOnlySubcommands(command, ask))) return;
    } else if (FLAG.test(text) && !ASKS_FOR_HELP.test(text)) {
      const { refusal, takesNext } = await checkFlag(command, { text, line }, next, ask);
      if (refusal) yield refusal;
      if (takesNext) at++;
    } else if (takesSubcommand && /^[a-z][a-z-]*$/.test(text)) {
      const help = await ask(["help", ...command, text]);
      if (!/^error:/m.test(help)) {
        command.push(text);
        // What follows is another program's command line.
        if (/^Usage:.*(\.\.\.| -- )/m.test(help)) return;
        continue;
      }
      // The word may be a prompt, or part of a sentence. But no sentence goes on with a flag.
      const isMeant =
        command.length === 0
          ? SUBCOMMANDS.has(text)
          : next && isFlag(next) && (await takesOnlySubcommands(command, ask));
      if (isMeant)
        yield { kind: "subcommand-refused", path: pathOf(command, text), message: "no such subcommand", line };
      if (isMeant || command.length === 0) return;
      takesSubcommand = false;
    }
  }
}

const pathOf = (command: string[], word: string): string => ["codex", ...command, word].join(" ");

async function checkFlag(
  command: string[],
  { text, line }: { text: string; line: number },
  next: Argument | undefined,
  ask: Ask,
): Promise<{ refusal?: Refusal; takesNext: boolean }> {
  const [, flag = "", attached] = FLAG.exec(text) ?? [];
  const path = pathOf(command, flag);
  // The project's own value may be a secret, so it is passed only to a flag that proves choosy.
  const answer = await ask([...command, `${flag}=x`, "--help"]);
  if (/^error: unexpected (value|argument '-=)/m.test(answer)) return { takesNext: false };
  const takesNext = attached === undefined && next !== undefined && !isFlag(next);
  if (answer.includes(`error: unexpected argument '${flag}`)) {
    const refusal = { kind: "flag-refused", path, message: "no such flag", line } as const;
    return { refusal, takesNext: takesNext && !SUBCOMMANDS.has(next.text ?? "") };
  }
  const value = takesNext ? next.text : attached;
  if (value === undefined || isComputed(value) || !INVALID_VALUE.test(answer)) return { takesNext };
  const verdict = await ask([...command, `${flag}=${value}`, "--help"]);
  if (!INVALID_VALUE.test(verdict)) return { takesNext };
  const choices = /\[possible values: (.*)\]/.exec(verdict)?.[1];
  const message = `value ${JSON.stringify(value)} refused${choices ? ` (it takes ${choices})` : ""}`;
  return {
    refusal: { kind: "flag-value-refused", path, subject: value, message, line: takesNext ? next.line : line },
    takesNext,
  };
}

async function takesOnlySubcommands(command: string[], ask: Ask): Promise<boolean> {
  return /^Usage: [a-z. -]+(\[OPTIONS\] )?[[<]COMMAND[\]>]$/m.test(await ask(["help", ...command]));
}
