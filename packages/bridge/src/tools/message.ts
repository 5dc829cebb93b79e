import { realpath, stat } from "node:fs/promises";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { type Tool, tool } from "@codex-harness/runtime";
import type { Scope } from "../conversation/scope.js";
import { deliver } from "../delivery.js";

/** How the agent speaks when its final text is private. */
export function messageTool(scopeOf: (conversationId: string) => Scope): Tool {
  return tool<{ text: string; files?: string[] }>({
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
    async run({ text, files = [] }, { conversationId, signal }) {
      const scope = scopeOf(conversationId);
      if (scope.turn.heartbeat) throw new Error("In a heartbeat, use heartbeat_respond to notify the user.");
      const media = await Promise.all(files.map((file) => fileWithin(scope.shared.cwd, file)));
      await scope.turn.drafts?.require(text, signal);
      const failure = await deliver(scope, { text, media });
      if (failure) throw failure;
      return "Sent.";
    },
  });
}

/** The host sends the file with its own rights, so a path or a link must not lead out of the folder. */
async function fileWithin(folder: string, file: string): Promise<string> {
  const path = await realpath(resolve(folder, file)).catch(() => undefined);
  const inner = path && relative(await realpath(folder), path);
  if (path && inner && inner.split(sep)[0] !== ".." && !isAbsolute(inner) && (await stat(path)).isFile()) return path;
  throw new Error(`Nothing was sent: ${file} is not a file in the working folder.`);
}
