// Checked by `npm run typecheck`.
import { expectTypeOf } from "vitest";
import { z } from "zod";
import { type Codex, run } from "./index.js";

export async function typed(codex: Codex): Promise<void> {
  expectTypeOf((await codex.request("thread/list", { limit: 1 })).data[0]?.id).toEqualTypeOf<string | undefined>();
  await codex.request("account/logout");
  // @ts-expect-error This method needs params.
  await codex.request("thread/read");
  // @ts-expect-error Not a decision.
  codex.onRequest("item/fileChange/requestApproval", () => ({ decision: "yes" }));
  codex.onNotification("turn/completed", ({ turn }) => expectTypeOf(turn.id).toBeString());

  const outputSchema = z.object({ count: z.number() });
  expectTypeOf((await run("Count", { outputSchema })).output).toEqualTypeOf<{ count: number }>();
  expectTypeOf((await run("Count", { outputSchema: { type: "object" } })).output).toBeUnknown();
  const outcome = await (await codex.startThread()).send("Count", { outputSchema }).outcome;
  if (outcome.status === "completed") expectTypeOf(outcome.output.count).toBeNumber();
  else expectTypeOf(outcome.error.message).toBeString();
}
