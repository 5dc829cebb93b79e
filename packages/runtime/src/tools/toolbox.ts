import { CodexError, type DynamicToolSpec } from "@codex-harness/protocol";
import type { ConfigOverrides } from "@codex-harness/transport";
import { type Checker, checkerFor } from "../schema/check.js";
import { type Tool, tool } from "./tool.js";

export interface Registered {
  tool: Tool;
  namespace: string;
  checker: Checker<unknown>;
}

// Namespaces that Codex or the model's API keeps for itself.
const RESERVED =
  /^(mcp(__.*)?|api_tool|browser|computer|container|file_search|functions|image_gen|multi_tool_use|python|python_user_visible|submodel_delegator|terminal|tool_search|web)$/;

/** The host's tools, as Codex is told of them. */
export class Toolbox {
  readonly specs: DynamicToolSpec[];
  readonly config: ConfigOverrides;
  readonly all: Registered[];

  constructor(tools: Tool[], prefix = "host") {
    if (!/^[\w-]{1,57}$/.test(prefix) || RESERVED.test(prefix)) {
      throw new CodexError(
        "invalid_option",
        `toolNamespace ${JSON.stringify(prefix)} is reserved, or is not a plain name.`,
      );
    }
    const direct = `${prefix}_direct`;
    const sorted = tools.map(tool).sort((a, b) => (a.name < b.name ? -1 : 1));
    const twice = sorted.find(({ name }, at) => name === sorted[at + 1]?.name);
    if (twice) throw new CodexError("invalid_option", `Two tools are named ${twice.name}. Rename one.`);
    this.all = sorted.map((one) => ({ tool: one, namespace: one.direct ? direct : prefix, checker: checkerOf(one) }));
    checkCodeModeNames(this.all);

    this.specs = [prefix, direct].flatMap((name): DynamicToolSpec[] => {
      const members = this.all.filter(({ namespace }) => namespace === name).map(specOf);
      const description = `Tools of the host application: ${members.map((member) => member.name).join(", ")}`;
      return members.length > 0
        ? [{ type: "namespace", name, description: description.slice(0, 1024), tools: members }]
        : [];
    });
    this.config = { "features.code_mode.direct_only_tool_namespaces": [direct] };
  }

  find(namespace: string | null | undefined, name: string): Registered | undefined {
    return this.all.find((one) => one.namespace === namespace && one.tool.name === name);
  }
}

/** What a script in code mode calls a tool. */
export function scriptName(namespace: string, name: string): string {
  const joint = namespace.endsWith("_") || name.startsWith("_") ? "" : "__";
  return `${namespace}${joint}${name}`.replace(/^\d|-/g, "_");
}

/** In code mode Codex makes an identifier of each tool that is not direct, and of two alike it silently keeps one. */
function checkCodeModeNames(all: Registered[]): void {
  const taken = new Map<string, string>();
  for (const {
    namespace,
    tool: { name, direct },
  } of all) {
    if (direct) continue;
    const identifier = scriptName(namespace, name);
    const other = taken.get(identifier);
    if (other) {
      const message = `The tools ${other} and ${name} would both be ${identifier} to a model that uses code mode. Rename one.`;
      throw new CodexError("invalid_option", message);
    }
    taken.set(identifier, name);
  }
}

function checkerOf({ name, input }: Tool): Checker<unknown> {
  const checker = input && checkerFor(input);
  if (checker?.json?.type === "object") return checker;
  throw new CodexError(
    "invalid_schema",
    `The input of the tool ${name} must have the type "object", as z.object({ … }) has.`,
  );
}

function specOf({ tool: { name, description, direct }, checker }: Registered) {
  return { type: "function", name, description, inputSchema: checker.json, deferLoading: !direct } as const;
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
