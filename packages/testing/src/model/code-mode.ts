import type { ModelRequest } from "./request.js";
import { code, type Step } from "./steps.js";

interface Offer {
  name?: string;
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

/** Turns a tool call into the script that a model in code mode would write for it. Other steps stay as they are. */
export function inCodeMode(step: Step, { body }: ModelRequest): Step {
  if (step.type !== "item") return step;
  const { type, namespace, name, arguments: json, input }: Call = step.item;
  if (type !== "function_call" && type !== "custom_tool_call") return step;
  const offers = [body, ...body.input].flatMap(({ tools }) => (tools ?? []) as Offer[]);
  const direct = offers.flatMap((offer) => offer.tools ?? offer).map((offer) => offer.name);
  if (!direct.includes("exec") || direct.includes(name)) return step;

  const identifier = [namespace, name].filter(Boolean).join("__").replace(/\W/g, "_");
  return code(`${PRAGMA}
const wanted = ${JSON.stringify(identifier)};
// A newer Codex has moved some of its own tools into namespaces.
const name = wanted in tools ? wanted : ALL_TOOLS.find((tool) => tool.name.endsWith("__" + wanted))?.name;
if (!name) throw new Error("There is no tool " + wanted);
const result = await tools[name](${json ?? JSON.stringify(input)});
if (result?.output !== undefined) text("Process exited with code " + result.exit_code + "\\nOutput:\\n" + result.output);
else if (typeof result !== "string") text(result);
else for (const part of result.split(/\\n?^(data:image\\/.*)$\\n?/m)) part.startsWith("data:") ? image(part) : part && text(part);`);
}
