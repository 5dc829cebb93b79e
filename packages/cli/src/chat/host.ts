import type { Approval, ApprovalDecision, Host, Notice, Question } from "@codex-harness/bridge";
import { inOrder, onAbort } from "@codex-harness/internal";
import { turnViewer } from "../terminal/turn-view.js";
import type { ChatConsole } from "./console.js";
import { elicit, NO, YES } from "./elicit.js";

const DECISIONS: [RegExp, ApprovalDecision][] = [
  [YES, "allow-once"],
  [/^a(lways)?$/i, "allow-always"],
  [NO, "deny"],
];
const decisionOf = (line = "") => DECISIONS.find(([pattern]) => pattern.test(line))?.[1];

/** The bridge's host for one person at a terminal. */
export class TerminalHost implements Host {
  readonly #console: ChatConsole;
  readonly #viewer: ReturnType<typeof turnViewer>;
  readonly #oneAtATime = inOrder();
  /** The prompt that waits for a line. */
  #reading: { accepts(line: string): boolean; resolve(line: string | undefined): void } | undefined;
  #question: Question | undefined;
  #unattended = false;

  constructor(console: ChatConsole) {
    this.#console = console;
    this.#viewer = turnViewer({ answer: (text) => console.stream(text), note: (line) => console.note(line) });
  }

  onEvent: Host["onEvent"] = (_, event) => this.#viewer.show(event);

  /** The text has been streamed already. */
  deliver: Host["deliver"] = (_, { media }) => {
    for (const path of media) this.#console.line(`Image: ${path}`);
  };

  onNotice(notice: Notice): void {
    // The end of a turn is reported already, so only a prompt that ran out of time is news.
    if (notice.type === "decisionExpired" && notice.error.code !== "request_timeout") return;
    if (notice.type === "retrying") this.endAnswer();
    this.#console.line(describeNotice(notice));
  }

  approve(request: Approval, { signal }: { signal: AbortSignal }): Promise<ApprovalDecision> {
    return this.#oneAtATime(async () => {
      const prompt = `${describeApproval(request)}\nAllow? [y]es, [a]lways, [n]o`;
      return decisionOf(await this.#read(prompt, signal, (line) => Boolean(decisionOf(line)))) ?? "deny";
    });
  }

  elicit: Host["elicit"] = (request, { signal }) =>
    this.#oneAtATime(() =>
      elicit(request, {
        show: (text) => this.#console.line(text),
        read: (prompt, accepts) => this.#read(prompt, signal, accepts),
      }),
    );

  /** The bridge takes the next message as the answer. */
  ask(question: Question): void {
    this.#question = question;
    if (this.#unattended) return void question.answer({});
    if (question.warning) this.#console.line(question.warning);
    for (const { text, options } of question.prompts) {
      const offered = options.map(({ label, description }, at) => `  ${at + 1}. ${label}: ${description}`);
      this.#console.line([text, ...offered].join("\n"));
    }
  }

  /** Whether the line answered a prompt. Any other line is a message, also while one is open. */
  takesLine(line: string): boolean {
    if (!this.#reading?.accepts(line.trim())) return false;
    this.#answer(line.trim());
    return true;
  }

  /** The input has ended, so nobody will answer anything more. */
  leave(): void {
    this.#unattended = true;
    this.#answer(undefined);
    this.#question?.answer({});
  }

  endAnswer(): void {
    this.#viewer.end();
  }

  async #read(prompt: string, signal: AbortSignal, accepts = (_: string) => true): Promise<string | undefined> {
    if (signal.aborted || this.#unattended) return undefined;
    this.#console.line(prompt);
    const stopListening = onAbort(signal, () => this.#answer(undefined));
    return new Promise<string | undefined>((resolve) => {
      this.#reading = { accepts, resolve };
    }).finally(stopListening);
  }

  #answer(line: string | undefined): void {
    this.#reading?.resolve(line);
    this.#reading = undefined;
  }
}

function describeApproval(request: Approval): string {
  const reason = request.reason ? `\nReason: ${request.reason}` : "";
  switch (request.kind) {
    case "command": {
      const extras = [request.network, request.permissions]
        .filter(Boolean)
        .map((extra) => `\n  with ${JSON.stringify(extra)}`);
      return `Codex wants to run, in ${request.cwd}:\n  ${request.command}${extras.join("")}${reason}`;
    }
    case "fileChange": {
      // For a file that is added or deleted, Codex gives its bare content.
      const marks = { add: "+", delete: "-", update: "" };
      const diffs = request.changes.map(({ path, kind, diff }) => {
        const moved = kind.type === "update" && kind.move_path ? ` -> ${kind.move_path}` : "";
        return `${kind.type} ${path}${moved}\n${diff.trimEnd().replace(/^/gm, `  ${marks[kind.type] ?? ""}`)}`;
      });
      return `Codex wants to change files:\n${diffs.join("\n")}${reason}`;
    }
    case "permissions":
      return `Codex wants these permissions for this turn:\n  ${JSON.stringify(request.permissions)}${reason}`;
    case "tool":
      return `Codex wants to call ${request.tool} with:\n  ${JSON.stringify(request.input)}${reason}`;
    case "diagnostics":
      return "This sends Codex's logs, with the whole conversation in them, to OpenAI.";
    case "mcpTool":
      return `Codex wants to call ${request.tool} on ${request.server} with:\n  ${JSON.stringify(request.input)}`;
  }
}

function describeNotice(notice: Notice): string {
  if (notice.type === "workspaceMoved") return notice.message;
  if (notice.type === "retrying") {
    const seconds = Math.max(1, Math.round((notice.at - Date.now()) / 1000));
    return `${notice.error.message}\nTrying again in ${seconds} s. /stop gives up.`;
  }
  if ("error" in notice) return notice.error.message;
  if (notice.type === "modelChanged") return `This branch runs on ${notice.to}. Its source last ran on ${notice.from}.`;
  const what = {
    threadGone: "Codex no longer has this conversation's thread.",
    threadDetached: "The thread may still be running a lost turn.",
    toolsChanged: "The tools have changed.",
  }[notice.type];
  return notice.replaced ? `${what} Going on in a new thread, from the transcript.` : what;
}
