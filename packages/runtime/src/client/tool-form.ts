import type { Link } from "../link/link.js";
import { catalogLacks } from "../link/models.js";
import { rolloutLines } from "../rollout/lines.js";
import type { ToolForm } from "../tools/toolbox.js";
import type { Recalled } from "./recall.js";

/** How a thread on this model offers the host's tools. Codex fixes them at a thread's start, so an older one decides. */
export async function toolFormFor(link: Link, model: string | null | undefined, source?: Recalled): Promise<ToolForm> {
  const isForeign = await catalogLacks(link.connection, model);
  const types = source?.path ? await toolTypesIn(link, source.path) : [];
  if (!types.includes("namespace")) return { plain: isForeign || types.length > 0 };
  if (isForeign) {
    const why = `The thread has its tools in namespaces, which the provider of ${model} may not know.`;
    link.connection.log.write("warn", `${why} If the model cannot call them, start a new thread on it.`);
  }
  return { showAll: isForeign };
}

async function toolTypesIn(link: Link, rolloutPath: string): Promise<string[]> {
  for await (const { payload } of rolloutLines(link, rolloutPath))
    return ((payload?.dynamic_tools ?? []) as { type: string }[]).map(({ type }) => type);
  return [];
}
