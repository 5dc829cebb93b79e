import { basename } from "node:path";
import type { Scope } from "../conversation/scope.js";
import type { BridgeOptions, TurnContext } from "../options.js";
import { loadWorkspace, type Workspace, type WorkspaceFile } from "./workspace.js";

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

export async function compose(scope: Scope, context: TurnContext, signal: AbortSignal): Promise<Prompt> {
  const { options, toolbox } = scope.shared;
  const { instructions, workspace: source, skills = [], memoryTool, visibleReplies = "automatic" } = options;
  const [own, workspace, catalog] = await scope.runHook("Composing the instructions", signal, () =>
    Promise.all([
      typeof instructions === "string" ? { thread: instructions, turn: undefined } : instructions?.(context),
      typeof source === "string" ? loadWorkspace(source) : source?.(context),
      typeof skills === "function" ? skills(context) : skills,
    ]),
  );
  const { profile = [], memory, bootstrap } = workspace ?? {};
  const searchable = toolbox.all
    .filter(({ tool }) => !tool.direct && options.tools?.includes(tool))
    .map(({ tool }) => tool.name);
  const skillLines = catalog.map(
    ({ name, description, path }) => `- ${name}: ${description}${path ? ` (read ${path})` : ""}`,
  );
  return {
    thread: paragraphs(
      DELIVERY[visibleReplies],
      searchable.length > 0 && `The host has these tools, which tool search can load: ${searchable.join(", ")}.`,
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
      context.kind === "heartbeat" && heartbeatGuidance(workspace, options),
    ),
    attachment: memoryTool ? "" : paragraphs(quoted(bootstrap), quoted(memory)),
  };
}

function heartbeatGuidance(workspace: Workspace | undefined, { toolNamespace = "host" }: BridgeOptions): string {
  return paragraphs(
    "This turn is a heartbeat: nobody has written to you. Take the initiative, and do what is useful and safe to do now.",
    workspace?.heartbeat && `Read ${workspace.heartbeat.path} for what to look at.`,
    `Then call \`heartbeat_respond\` (namespace ${toolNamespace}; tool search can load it). Notify the user only of what is worth interrupting them for. Nothing else that you say reaches them.`,
  );
}
