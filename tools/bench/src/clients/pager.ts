// The floor for `supervisor`: it pages through Codex's index alone, and so can miss threads.
import { bareConnection } from "./bare.js";
import type { Open } from "./client.js";

export const open: Open = async (target) => {
  const { request, close } = await bareConnection(target);
  const list = async (): Promise<number> => {
    let count = 0;
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const params: object = { useStateDbOnly: true, modelProviders: [], sortKey: "recency_at", limit: 100, cursor };
      const page = await request<{ data: unknown[]; nextCursor: string | null }>("thread/list", params);
      count += page.data.length;
      cursor = page.nextCursor;
    }
    return count;
  };
  return { close, thread: async () => list };
};
