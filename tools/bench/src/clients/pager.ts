import { bareConnection } from "./bare.js";
import type { Open } from "./client.js";

/** The floor for `supervisor`: it pages through `thread/list` in the one order that loses no row. */
export const openWith =
  (options: object): Open =>
  async (target) => {
    const { request, close } = await bareConnection(target);
    const list = async (): Promise<number> => {
      let count = 0;
      for (let cursor: string | null | undefined; cursor !== null; ) {
        const params: object = { ...options, modelProviders: [], sortKey: "recency_at", limit: 100, cursor };
        const page = await request<{ data: unknown[]; nextCursor: string | null }>("thread/list", params);
        count += page.data.length;
        cursor = page.nextCursor;
      }
      return count;
    };
    return { close, thread: async () => list };
  };

export const open: Open = openWith({});
