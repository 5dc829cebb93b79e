import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import type { CodexError } from "@codex-harness/protocol";
import { type Tool, type ToolContext, tool } from "@codex-harness/runtime";
import { isWithin, realPath } from "@codex-harness/runtime/internal";
import type { TurnContext } from "../api/options.js";

/** What the bridge's own tools need of the turn. */
export interface Speaker {
  readonly kind: TurnContext["kind"];
  /** Where it works, and the paths that the sandbox hides. */
  readonly place: { cwd: string; hidden: readonly string[] };
  /** What the agent has decided in a heartbeat. */
  heartbeat?: { notification?: string };
  /** Throws unless `beforeFinalize` passes the text. */
  requirePassed(text: string, signal: AbortSignal): Promise<void>;
  /** Resolves after the first attempt to deliver, to its failure if it failed. */
  say(text: string, media: string[]): Promise<CodexError | undefined>;
}

export const SPEAKER: unique symbol = Symbol("speaker");
type BuiltInContext = ToolContext & { [SPEAKER]: Speaker };

/** Every thread has it from its start, since a tool cannot be added later. */
export const heartbeatTool: Tool = tool<{ notify: boolean; text?: string }>({
  name: "heartbeat_respond",
  description: "Ends a heartbeat: stay silent, or notify the user with a text. Only for heartbeat turns.",
  input: {
    type: "object",
    properties: { notify: { type: "boolean" }, text: { type: "string", description: "What to tell the user" } },
    required: ["notify"],
  },
  async run({ notify, text = "" }, context) {
    const { [SPEAKER]: turn, signal } = context as BuiltInContext;
    if (turn.kind !== "heartbeat") throw new Error("This turn is not a heartbeat. Answer the user as usual.");
    if (notify && !text.trim()) throw new Error("A notification needs a text.");
    if (notify) await turn.requirePassed(text, signal);
    turn.heartbeat = { notification: notify ? text : undefined };
    return "Recorded.";
  },
});

/** How the agent speaks when its final text is private. */
export const messageTool: Tool = tool<{ text: string; files?: string[] }>({
  name: "message",
  description: "Sends a message to the user. It is the only way to reach them: they do not see your final answer.",
  direct: true,
  // Delivery has a deadline of its own.
  timeoutMs: Number.POSITIVE_INFINITY,
  input: {
    type: "object",
    properties: {
      action: { type: "string", enum: ["send"] },
      text: { type: "string", minLength: 1 },
      files: {
        type: "array",
        items: { type: "string" },
        description: "Paths of files in the working folder to attach",
      },
    },
    required: ["action", "text"],
  },
  async run({ text, files = [] }, context) {
    const { [SPEAKER]: turn, signal } = context as BuiltInContext;
    if (turn.kind === "heartbeat") throw new Error("In a heartbeat, use heartbeat_respond to notify the user.");
    const media = await Promise.all(files.map((file) => attachable(turn.place, file)));
    await turn.requirePassed(text, signal);
    const failure = await turn.say(text, media);
    if (failure && !failure.details.willRetry) throw failure;
    return failure ? "Queued. It will be sent, so do not send it again." : "Sent.";
  },
});

/** The host sends the file with its own rights, so a path or a link must not lead out of the folder. */
async function attachable({ cwd, hidden }: Speaker["place"], file: string): Promise<string> {
  const path = realPath(resolve(cwd, file));
  const allowed = isWithin(cwd, path) && !hidden.some((one) => isWithin(resolve(cwd, one), path));
  if (allowed && (await stat(path).catch(() => undefined))?.isFile()) return path;
  throw new Error(`Nothing was sent: ${file} is not a file in the working folder.`);
}
