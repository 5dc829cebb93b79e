import { type ConnectOptions, connect } from "./client/connect.js";
import type { Input } from "./input/input.js";
import type { ThreadOptions, TurnOptions } from "./thread/options.js";
import type { CompletedOutcome } from "./turn/outcome.js";

export type RunOptions<Output = unknown> = ConnectOptions &
  Omit<ThreadOptions, "params"> &
  Pick<TurnOptions<Output>, "outputSchema">;

/** Runs one turn on a server of its own. Throws the outcome's error unless the turn completed. */
export async function run<Output = unknown>(
  input: Input,
  options: RunOptions<Output> = {},
): Promise<CompletedOutcome<Output>> {
  const { signal, outputSchema } = options;
  const codex = await connect(options.url === undefined ? options : { ...options, config: undefined });
  try {
    const thread = await codex.startThread(options);
    const outcome = await thread.send(input, { signal, outputSchema }).outcome;
    if (outcome.status !== "completed") throw outcome.error;
    return outcome;
  } finally {
    await codex.close();
  }
}
