import { type Codex, connect, type ThreadOptions } from "@codex-harness/runtime";
import type { Ask, Open, Target } from "./client.js";

// With a listener for drift, every inbound frame is validated too.
export const connectTo = ({ codexPath, codexHome }: Target): Promise<Codex> =>
  connect({ codexPath, codexHome, onDrift: (drift) => console.error(drift.message) });

// The floor and the peers confine nothing, so confinement has a row of its own.
const UNCONFINED: ThreadOptions = { isolate: false };

export async function threadOn(codex: Codex, cwd: string, options = UNCONFINED): Promise<Ask> {
  const thread = await codex.startThread({ ...options, cwd });
  return async (prompt) => {
    const turn = thread.send(prompt);
    let length = 0;
    for await (const event of turn) if (event.type === "text") length += event.delta.length;
    const { error } = await turn.outcome;
    if (error) throw error;
    return length;
  };
}

export const openWith =
  (options: ThreadOptions): Open =>
  async (target) => {
    const codex = await connectTo(target);
    return { close: () => codex.close(), thread: () => threadOn(codex, target.cwd, options) };
  };

export const open: Open = openWith(UNCONFINED);
