// Everything here is given to React as text. Nothing that the model writes becomes markup.
import type { Prompt } from "@codex-harness/runtime";
import type { DynamicToolUIPart } from "ai";
import { Fragment, type ReactNode, useState } from "react";
import type { Message } from "./api.js";

type AnyPart = Message["parts"][number];
type Change = { path: string; diff: string; kind: { type: string } };

/** Present while the turn waits for the user. */
export interface Actions {
  approve(approvalId: string, approved: boolean): unknown;
  answer(toolCallId: string, answers: Record<string, string>): unknown;
}

export function waitsForUser(part: AnyPart): boolean {
  if (part.type !== "dynamic-tool") return false;
  return part.state === "approval-requested" || (part.toolName === "question" && part.state === "input-available");
}

export function Part(props: { part: AnyPart; outputs: Record<string, string>; actions?: Actions }): ReactNode {
  const { part, outputs, actions } = props;
  switch (part.type) {
    case "text":
      return !part.providerMetadata?.codex?.discarded && <Prose text={part.text} />;
    case "reasoning":
      return <p className="thought">{part.text}</p>;
    case "file":
      return <img src={part.url} alt={part.filename ?? "Attached"} />;
    case "data-plan":
      return (
        <pre className="card">
          {part.data.steps.map(({ step, status }) => `${status === "completed" ? "✓" : "○"} ${step}\n`)}
        </pre>
      );
    case "dynamic-tool":
      if (part.toolName === "question") return <Question part={part} actions={actions} />;
      return <Tool part={part} live={outputs[part.toolCallId]} actions={actions} />;
    default:
      return null;
  }
}

/** For pieces of a text, whose place is all that tells them apart. */
function inPlace(pieces: string[], show: (piece: string, isOdd: boolean) => ReactNode): ReactNode {
  return pieces.map((piece, at) => <Fragment key={at}>{show(piece, at % 2 === 1)}</Fragment>);
}

function Prose({ text }: { text: string }): ReactNode {
  return inPlace(text.split(/^```.*$/m), (block, isCode) => {
    if (isCode) return <pre className="card">{block.replace(/^\n|\n$/g, "")}</pre>;
    const spans = block.trim().split(/`([^`\n]+)`/);
    return block.trim() && <p>{inPlace(spans, (span, isInline) => (isInline ? <code>{span}</code> : span))}</p>;
  });
}

const STATES: Record<string, string> = {
  "approval-requested": "Needs approval",
  "output-available": "Done",
  "output-error": "Failed",
};

function Tool({ part, live, actions }: { part: DynamicToolUIPart; live?: string; actions?: Actions }): ReactNode {
  const { command = "", changes = [] } = part.input as { command?: string; changes?: Change[] };
  const [isShell, isPatch] = [part.toolName === "shell", part.toolName === "apply_patch"];
  const names = changes.map(({ path }) => path.split(/[\\/]/).at(-1)).join(", ");
  const title = isShell ? `$ ${command.replace(/^\S+ -l?c '([^']*)'$/, "$1")}` : isPatch ? names : part.toolName;
  const output = (part.output as { output?: string } | undefined)?.output || live;
  const isAsked = part.state === "approval-requested";
  return (
    <section className={`card ${part.state}`}>
      <header>
        <code>{title}</code>
        <span>{STATES[part.state] ?? "Running"}</span>
      </header>
      {isPatch && changes.map((change) => <Diff key={change.path} change={change} showsPath={isAsked} />)}
      {!isShell && !isPatch && <pre>{JSON.stringify(part.input, null, 2)}</pre>}
      {(part.errorText ?? output) && <pre>{part.errorText ?? output}</pre>}
      {isAsked && actions && (
        <div className="row">
          <span className="gap">This needs more than the sandbox allows.</span>
          <button type="button" onClick={() => actions.approve(part.approval.id, false)}>
            Decline
          </button>
          <button type="button" className="primary" onClick={() => actions.approve(part.approval.id, true)}>
            Allow
          </button>
        </div>
      )}
    </section>
  );
}

/** Codex gives an added or deleted file as its text, and a changed one as a unified diff. */
function Diff({ change: { path, diff, kind }, showsPath }: { change: Change; showsPath: boolean }): ReactNode {
  const sign = kind.type === "add" ? "+" : kind.type === "delete" ? "-" : "";
  const lines = diff.replace(/\n$/, "").split("\n");
  return (
    <pre className="diff">
      {showsPath && <span>{path}</span>}
      {inPlace(
        lines.map((line) => sign + line),
        (line) => (line[0] === "+" ? <ins>{line}</ins> : line[0] === "-" ? <del>{line}</del> : <span>{line}</span>),
      )}
    </pre>
  );
}

function Question({ part, actions }: { part: DynamicToolUIPart; actions?: Actions }): ReactNode {
  const { prompts } = part.input as { prompts: Prompt[] };
  const [typed, setTyped] = useState<Record<string, string>>({});
  const answers = (part.output as Record<string, string> | undefined) ?? typed;
  const isOpen = actions && part.state === "input-available";
  return (
    <form className={`card question ${part.state}`} action={() => void actions?.answer(part.toolCallId, typed)}>
      {prompts.map(({ id, text, options, secret }) => (
        <fieldset key={id} disabled={!isOpen}>
          <legend>{text}</legend>
          {options.map(({ label, description }) => (
            <button
              key={label}
              type="button"
              title={description}
              aria-pressed={answers[id] === label}
              onClick={() => setTyped({ ...typed, [id]: label })}
            >
              {label}
            </button>
          ))}
          <input
            aria-label={text}
            placeholder="Or your own words"
            type={secret ? "password" : "text"}
            value={options.some(({ label }) => label === answers[id]) ? "" : (answers[id] ?? "")}
            onChange={({ target }) => setTyped({ ...typed, [id]: target.value })}
          />
        </fieldset>
      ))}
      {isOpen && (
        <button type="submit" className="primary">
          Answer
        </button>
      )}
    </form>
  );
}
