// Checked by `npm run typecheck`.
import { expectTypeOf } from "vitest";
import type { ClientMethod, ParamsOf, ResultOf, Thread, ThreadItem, UserInput } from "./index.js";

expectTypeOf<ResultOf<"thread/start">["thread"]>().toEqualTypeOf<Thread>();
expectTypeOf<ResultOf<"thread/list">["data"]>().toEqualTypeOf<Thread[]>();
expectTypeOf<ParamsOf<"turn/start">["input"]>().toEqualTypeOf<UserInput[]>();
expectTypeOf<ParamsOf<"account/logout">>().toEqualTypeOf<undefined>();
expectTypeOf<ParamsOf<"item/agentMessage/delta">["delta"]>().toEqualTypeOf<string>();
expectTypeOf<ResultOf<"item/tool/call">["success"]>().toEqualTypeOf<boolean>();
expectTypeOf<{ [Method in ClientMethod]: ResultOf<Method> }[ClientMethod]>().toExtend<object>();

export function unionsNarrow(item: ThreadItem, ask: ParamsOf<"mcpServer/elicitation/request">): void {
  if (item.type === "commandExecution") expectTypeOf(item.exitCode).toEqualTypeOf<number | null | undefined>();
  // @ts-expect-error Only some items have text.
  item.text;
  // Fields beside a union are in each of its branches.
  if (ask.mode === "url") expectTypeOf([ask.url, ask.serverName]).toEqualTypeOf<string[]>();
}

// @ts-expect-error A misspelt field.
export const misspelt: ParamsOf<"thread/start"> = { sandbx: "read-only" };
// @ts-expect-error The object form belongs to `turn/start`.
export const swapped: ParamsOf<"thread/start"> = { sandbox: { type: "readOnly" } };
// @ts-expect-error An empty result is still an object.
export const empty: ResultOf<"turn/interrupt"> = 42;
// @ts-expect-error No such method.
export type Unknown = ParamsOf<"thread/nope">;
