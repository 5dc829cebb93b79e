import { checkOptions, pickOptions } from "@codex-harness/internal";
import { CONNECT_OPTIONS, type ConnectOptions, connect } from "./client/connect.js";
import type { Input } from "./input/input.js";
import { THREAD_OPTIONS, type ThreadOptions, type TurnOptions } from "./thread/options.js";
import type { CompletedOutcome } from "./turn/outcome.js";

export type RunOptions<Output = unknown> = ConnectOptions &
  Omit<ThreadOptions, "params" | "uncheckedParams"> &
  Pick<TurnOptions<Output>, "outputSchema" | "mode">;

const RUN_OPTIONS = { ...CONNECT_OPTIONS, ...THREAD_OPTIONS, outputSchema: "other", mode: "string" } as const;

/** Runs one turn on a server of its own. Throws the outcome's error unless the turn completed. */
export async function run<Output = unknown>(
  input: Input,
  options: RunOptions<Output> = {},
): Promise<CompletedOutcome<Output>> {
  checkOptions(options, RUN_OPTIONS, "run");
  const { signal, outputSchema, mode } = options;
  const server = pickOptions<ConnectOptions>(options, CONNECT_OPTIONS);
  const codex = await connect(options.url === undefined ? server : { ...server, config: undefined });
  try {
    const thread = await codex.startThread(pickOptions<ThreadOptions>(options, THREAD_OPTIONS));
    const outcome = await thread.send(input, { signal, outputSchema, mode }).outcome;
    if (outcome.status !== "completed") throw outcome.error;
    return outcome;
  } finally {
    await codex.close();
  }
}
