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

// Codex's own tools, as its models and its hooks call them. It would run these in place of the host's.
const NATIVE =
  /^(Bash|apply_patch|exec|exec_command|shell|shell_command|write_stdin|wait|view_image|update_plan|request_user_input|request_permissions|tool_search|web_search|(list|read)_mcp_resource\w*|(spawn|wait|resume|close)_agent|send_input|list_agent_models|(create|get|update)_goal)$/;

/** What a tool is called as a plain function. */
export const plainName = (name: string): string => (NATIVE.test(name) ? `host_${name}` : name);

/** How to offer the tools. */
export interface ToolForm {
  /** Whether they are plain functions, which any provider knows, and not in namespaces. */
  plain?: boolean;
  /** Whether the model has no way to search for a tool in a namespace. */
  showAll?: boolean;
}

/** The host's tools, as Codex is told of them. */
export class Toolbox {
  readonly specs: DynamicToolSpec[];
  readonly config: ConfigOverrides;
  readonly all: Registered[];
  readonly form: ToolForm;

  constructor(tools: Tool[], prefix = "host", form: ToolForm = {}) {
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

    const inNamespaces = [prefix, direct].flatMap((name): DynamicToolSpec[] => {
      const members = this.all.filter(({ namespace }) => namespace === name).map(specOf);
      const description = `Tools of the host application: ${members.map((member) => member.name).join(", ")}`;
      return members.length > 0
        ? [{ type: "namespace", name, description: description.slice(0, 1024), tools: members }]
        : [];
    });
    const asFunction = (one: Registered) => ({ ...specOf(one), name: plainName(one.tool.name), deferLoading: false });
    this.form = form;
    this.specs = form.plain ? this.all.map(asFunction) : inNamespaces;
    this.config = { "features.code_mode.direct_only_tool_namespaces": form.showAll ? [direct, prefix] : [direct] };
  }

  find(namespace: string | null | undefined, name: string): Registered | undefined {
    return this.all.find((one) =>
      namespace ? one.namespace === namespace && one.tool.name === name : plainName(one.tool.name) === name,
    );
  }

  /** Whether Codex's hooks call one of these tools so. They join a namespace and a name bare. */
  hasHookName(name: string): boolean {
    return this.all.some(
      (one) => name === (this.form.plain ? plainName(one.tool.name) : one.namespace + one.tool.name),
    );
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
export function toolGuidance({ all, form }: Toolbox): string | undefined {
  const hidden = all.filter(({ tool }) => !tool.direct);
  if (hidden.length === 0 || form.plain || form.showAll) return undefined;
  return [
    `The host has these tools in the namespace ${hidden[0]?.namespace}: ${hidden.map(({ tool }) => tool.name).join(", ")}.`,
    "Look one up to see its description. In a script, an image comes as a line that holds a data: URL, to pass to `image()`.",
  ].join(" ");
}
