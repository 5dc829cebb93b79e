import type { Approval, ApprovalDecision, Host, Notice, Question } from "@codex-harness/bridge";
import { inOrder, onAbort } from "@codex-harness/internal";
import { turnViewer } from "../terminal/turn-view.js";
import type { ChatConsole } from "./console.js";

const DECISIONS: [RegExp, ApprovalDecision][] = [
  [/^y(es)?$/i, "allow-once"],
  [/^a(lways)?$/i, "allow-always"],
  [/^no?$/i, "deny"],
];

/** The bridge's host for one person at a terminal. */
export class TerminalHost implements Host {
  readonly #console: ChatConsole;
  readonly #viewer: ReturnType<typeof turnViewer>;
  readonly #oneAtATime = inOrder();
  #decide: ((decision: ApprovalDecision) => void) | undefined;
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
    this.#console.line(describeNotice(notice));
  }

  approve(request: Approval, { signal }: { signal: AbortSignal }): Promise<ApprovalDecision> {
    return this.#oneAtATime(async () => {
      if (signal.aborted || this.#unattended) return "deny";
      this.#console.line(`${describeApproval(request)}\nAllow? [y]es, [a]lways, [n]o`);
      const decision = await new Promise<ApprovalDecision>((resolve) => {
        this.#decide = resolve;
        onAbort(signal, () => resolve("deny"));
      });
      this.#decide = undefined;
      return decision;
    });
  }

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

  /** Whether the line answered an approval. Any other line is a message, also while one is open. */
  takesLine(line: string): boolean {
    const decision = this.#decide && DECISIONS.find(([pattern]) => pattern.test(line.trim()))?.[1];
    if (decision) this.#decide?.(decision);
    return Boolean(decision);
  }

  /** The input has ended, so nobody will answer anything more. */
  leave(): void {
    this.#unattended = true;
    this.#decide?.("deny");
    this.#question?.answer({});
  }

  endAnswer(): void {
    this.#viewer.end();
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
  if ("error" in notice) return notice.error.message;
  if (notice.type === "modelChanged") return `This branch runs on ${notice.to}. Its source last ran on ${notice.from}.`;
  const what = {
    threadGone: "Codex no longer has this conversation's thread.",
    threadDetached: "The thread may still be running a lost turn.",
    toolsChanged: "The tools have changed.",
  }[notice.type];
  return notice.replaced ? `${what} Going on in a new thread, from the transcript.` : what;
}
