import { basename } from "node:path";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Tool } from "@codex-harness/runtime";
import { scriptName } from "@codex-harness/runtime/internal";
import type { Profile, TurnContext } from "../api/options.js";
import type { Workspace, WorkspaceFile } from "../api/workspace.js";
import type { HostCalls } from "../telemetry/host-calls.js";
import { predatesCodeMode } from "./models.js";
import { loadWorkspace } from "./workspace.js";

/** What the model is to know for one turn. */
export interface Prompt {
  /** Standing concerns. They go beside Codex's own instructions. */
  thread: string;
  turn: string;
  /** Files that go with the user's message. */
  attachment: string;
}

const DELIVERY = {
  automatic:
    "You are talking with a user through a chat. Your final answer is delivered to them; your commentary may not be.",
  message_tool:
    'You are talking with a user through a chat. They do not see your final answer. To say anything to them, call the `message` tool with action "send".',
};

const paragraphs = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join("\n\n");
const quoted = (file: WorkspaceFile | undefined): string | undefined =>
  file && `# ${basename(file.path)}\n\n${file.text}`;

export interface PromptSources extends Pick<Profile, "instructions" | "workspace" | "skills" | "memoryTool"> {
  tools: Tool[];
  toolNamespace: string;
  visibleReplies: keyof typeof DELIVERY;
  model: string | undefined;
  /** Whether the tools are plain functions, which the model sees by itself. */
  plain?: boolean;
}

export async function compose(
  calls: HostCalls,
  sources: PromptSources,
  context: TurnContext,
  signal: AbortSignal,
): Promise<Prompt> {
  const { instructions, workspace: source, skills = [], memoryTool, visibleReplies } = sources;
  const ask = async <Value>(name: string, callback?: (context: TurnContext) => Value | Promise<Value>) => {
    try {
      return await callback?.(context);
    } catch (cause) {
      if (cause instanceof CodexError) throw cause;
      throw new CodexError("host_failed", calls.log.redact(`The host's ${name} failed: ${messageOf(cause)}`), {
        cause,
      });
    }
  };
  const [own, workspace, catalog = []] = await calls.runHook("Composing the instructions", signal, () =>
    Promise.all([
      typeof instructions === "string" ? { thread: instructions, turn: undefined } : ask("instructions", instructions),
      typeof source === "string" ? loadWorkspace(source) : ask("workspace", source),
      typeof skills === "function" ? ask("skills", skills) : skills,
    ]),
  );
  const { profile = [], memory, bootstrap } = workspace ?? {};
  const searchable = sources.tools.flatMap(({ name, direct }) => (direct || sources.plain ? [] : name)).sort();
  const skillLines = catalog.map(
    ({ name, description, path }) => `- ${name}: ${description}${path ? ` (read ${path})` : ""}`,
  );
  return {
    thread: paragraphs(
      DELIVERY[visibleReplies],
      searchable.length > 0 && toolGuidance(searchable, sources),
      own?.thread,
      ...profile.map(quoted),
    ),
    turn: paragraphs(
      skillLines.length > 0 && `Skills that you can use:\n${skillLines.join("\n")}`,
      memoryTool &&
        memory &&
        `Your long-term memory is ${memory.path}. Use the \`${memoryTool}\` tool to recall from it.`,
      memoryTool && bootstrap && `This is your first run. Read ${bootstrap.path} and follow it.`,
      own?.turn,
      context.kind === "heartbeat" && heartbeatGuidance(workspace, sources),
    ),
    attachment: memoryTool ? "" : paragraphs(quoted(bootstrap), quoted(memory)),
  };
}

const inScripts = (namespace: string, name: string): string => `tools.${scriptName(namespace, name)}`;

function toolGuidance(names: string[], { toolNamespace, model }: PromptSources): string {
  if (predatesCodeMode(model)) return `The host has these tools, which tool search can load: ${names.join(", ")}.`;
  return [
    `The host has these tools: ${names.map((name) => inScripts(toolNamespace, name)).join(", ")}.`,
    "Call them from `exec`, where `ALL_TOOLS` describes them. Each returns text.",
    "An image comes as a line that holds a data: URL. Pass that line to `image()`, and do not print it.",
  ].join(" ");
}

function heartbeatGuidance(workspace: Workspace | undefined, { toolNamespace, model, plain }: PromptSources): string {
  const where = predatesCodeMode(model)
    ? `namespace ${toolNamespace}; tool search can load it`
    : `in \`exec\`, ${inScripts(toolNamespace, "heartbeat_respond")}({ notify, text })`;
  return paragraphs(
    "This turn is a heartbeat: nobody has written to you. Take the initiative, and do what is useful and safe to do now.",
    workspace?.heartbeat && `Read ${workspace.heartbeat.path} for what to look at.`,
    `Then call \`heartbeat_respond\`${plain ? "" : ` (${where})`}. Notify the user only of what is worth interrupting them for. Nothing else that you say reaches them.`,
  );
}
