import { basename } from "node:path";
import { messageOf } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/protocol";
import type { Scope } from "../conversation/scope.js";
import type { BridgeOptions, TurnContext } from "../options.js";
import { predatesCodeMode } from "./models.js";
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

export async function compose(
  scope: Scope,
  context: TurnContext,
  model: string | undefined,
  signal: AbortSignal,
): Promise<Prompt> {
  const { options, toolbox } = scope.shared;
  const { instructions, workspace: source, skills = [], memoryTool, visibleReplies = "automatic" } = options;
  const ask = async <Value>(name: string, callback?: (context: TurnContext) => Value | Promise<Value>) => {
    try {
      return await callback?.(context);
    } catch (cause) {
      if (cause instanceof CodexError) throw cause;
      throw new CodexError("host_failed", scope.log.redact(`The host's ${name} failed: ${messageOf(cause)}`), {
        cause,
      });
    }
  };
  const [own, workspace, catalog = []] = await scope.runHook("Composing the instructions", signal, () =>
    Promise.all([
      typeof instructions === "string" ? { thread: instructions, turn: undefined } : ask("instructions", instructions),
      typeof source === "string" ? loadWorkspace(source) : ask("workspace", source),
      typeof skills === "function" ? ask("skills", skills) : skills,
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
      searchable.length > 0 && toolGuidance(searchable, options, model),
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
      context.kind === "heartbeat" && heartbeatGuidance(workspace, options, model),
    ),
    attachment: memoryTool ? "" : paragraphs(quoted(bootstrap), quoted(memory)),
  };
}

const inScripts = (namespace: string, name: string): string => `tools.${`${namespace}__${name}`.replaceAll("-", "_")}`;

function toolGuidance(names: string[], { toolNamespace = "host" }: BridgeOptions, model: string | undefined): string {
  if (predatesCodeMode(model)) return `The host has these tools, which tool search can load: ${names.join(", ")}.`;
  return [
    `The host has these tools: ${names.map((name) => inScripts(toolNamespace, name)).join(", ")}.`,
    "Call them from `exec`, where `ALL_TOOLS` describes them. Each returns text.",
    "An image comes as a line that holds a data: URL. Pass that line to `image()`, and do not print it.",
  ].join(" ");
}

function heartbeatGuidance(
  workspace: Workspace | undefined,
  { toolNamespace = "host" }: BridgeOptions,
  model: string | undefined,
): string {
  const where = predatesCodeMode(model)
    ? `namespace ${toolNamespace}; tool search can load it`
    : `in \`exec\`, ${inScripts(toolNamespace, "heartbeat_respond")}({ notify, text })`;
  return paragraphs(
    "This turn is a heartbeat: nobody has written to you. Take the initiative, and do what is useful and safe to do now.",
    workspace?.heartbeat && `Read ${workspace.heartbeat.path} for what to look at.`,
    `Then call \`heartbeat_respond\` (${where}). Notify the user only of what is worth interrupting them for. Nothing else that you say reaches them.`,
  );
}
