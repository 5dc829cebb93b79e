import type { Log } from "@codex-harness/internal";
import type { RequestHandler } from "@codex-harness/transport";
import { forModel, runTool } from "./call.js";
import type { Toolbox } from "./toolbox.js";

export { Toolbox } from "./toolbox.js";

/** Answers a plain thread's calls to its tools, and leaves any other to the host's own handlers. */
export function serveTools(toolbox: Toolbox, conversationId: string, log: Log): RequestHandler<"item/tool/call"> {
  return async ({ namespace, tool, callId, arguments: input }, { signal }) => {
    const found = toolbox.find(namespace, tool);
    return found && forModel(await runTool(found, { input, context: { conversationId, callId, signal }, log }));
  };
}

/** A model does not see a tool that is not direct until it looks for it. */
export function toolGuidance({ all }: Toolbox): string | undefined {
  const hidden = all.filter(({ tool }) => !tool.direct);
  if (hidden.length === 0) return undefined;
  return [
    `The host has these tools in the namespace ${hidden[0]?.namespace}: ${hidden.map(({ tool }) => tool.name).join(", ")}.`,
    "Look one up to see its description. In a script, an image comes as a line that holds a data: URL, to pass to `image()`.",
  ].join(" ");
}
