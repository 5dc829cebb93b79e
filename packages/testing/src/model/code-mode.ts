import type { ModelRequest } from "./request.js";
import { code, type Step } from "./steps.js";

interface Offer {
  name?: string;
  description?: string;
  tools?: Offer[];
}

interface Call {
  type?: string;
  namespace?: string;
  name?: string;
  arguments?: string;
  input?: string;
}

/** Longer than any test waits, so that a script never hands back control before its call has ended. */
const PRAGMA = '// @exec: {"yield_time_ms": 300000}';

function offersOf({ body }: ModelRequest): Offer[] {
  return [body, ...body.input]
    .flatMap(({ tools }) => (tools ?? []) as Offer[])
    .flatMap((offer) => offer.tools ?? offer);
}

/** Under a guard, Codex 0.146.0 offers another shell tool, into whose commands nothing can be typed. */
export function withOfferedShell(step: Step, request: ModelRequest): Step {
  if (step.type !== "item" || step.item.name !== "exec_command") return step;
  const offers = (name: string): boolean =>
    offersOf(request).some(
      (offer) => offer.name === name || (offer.name === "exec" && offer.description?.includes(`tools: { ${name}(`)),
    );
  if (offers("exec_command") || !offers("shell_command")) return step;
  const { cmd: command, yield_time_ms: _, tty: __, ...rest } = JSON.parse(step.item.arguments as string);
  // This tool ends a command when its time is up, where the other would leave it running.
  const json = JSON.stringify({ command, timeout_ms: 300_000, ...rest });
  return { ...step, item: { ...step.item, name: "shell_command", arguments: json } };
}

/** Turns a tool call into the script that a model in code mode would write for it. Other steps stay as they are. */
export function inCodeMode(step: Step, request: ModelRequest): Step {
  if (step.type !== "item") return step;
  const { type, namespace, name, arguments: json, input }: Call = step.item;
  if (type !== "function_call" && type !== "custom_tool_call") return step;
  const direct = offersOf(request).map((offer) => offer.name);
  if (!direct.includes("exec") || direct.includes(name)) return step;

  const joint = namespace?.endsWith("_") || name?.startsWith("_") ? "" : "__";
  const identifier = [namespace, name].filter(Boolean).join(joint).replace(/\W/g, "_");
  return code(`${PRAGMA}
const wanted = ${JSON.stringify(identifier)};
// A newer Codex has moved some of its own tools into namespaces.
const name = wanted in tools ? wanted : ALL_TOOLS.find((tool) => tool.name.endsWith("__" + wanted))?.name;
if (!name) throw new Error("There is no tool " + wanted);
const result = await tools[name](${json ?? JSON.stringify(input)}).catch((error) => {
  if (name === "shell_command" && /Exit code: /.test(error)) return String(error).replace(/^[^]*?(?=Exit code: )/, "");
  throw error;
});
if (result?.output !== undefined) text("Process exited with code " + result.exit_code + "\\nOutput:\\n" + result.output);
else if (typeof result !== "string") text(result);
else for (const part of result.split(/\\n?^(data:image\\/.*)$\\n?/m)) part.startsWith("data:") ? image(part) : part && text(part);`);
}
