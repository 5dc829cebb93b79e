import { type BridgeOptions, createBridge, type Store } from "@codex-harness/bridge";
import { inspect } from "@codex-harness/bridge/internal";

/**
 * Stops what a chat left unfinished when it was killed, and resolves to the texts of those messages. A bridge would go on
 * with them, which suits a bot. But whoever closes a terminal does not expect that work to begin again days later.
 */
export async function stopLeftovers(options: BridgeOptions & { store: Store }): Promise<string[]> {
  await using bridge = await createBridge({ ...options, maxConcurrentTurns: 0 });
  const texts: string[] = [];
  for await (const { id } of bridge.list({ state: "busy" })) {
    const { running = [], waiting = [] } = (await inspect(options.store, id, 1)) ?? {};
    texts.push(...[...running, ...waiting].map(({ text }) => text));
    // It need only be stored, which the close waits for. The next bridge reads it before it starts any turn.
    bridge
      .conversation(id)
      .stop()
      .catch(() => {});
  }
  return texts;
}
