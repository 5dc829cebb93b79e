// A reviewer for a CI job: two rounds on code that it does not trust, and exit 1 when it objects.
import process from "node:process";
import { startReviewer } from "@codex-harness/runtime";
import { z } from "zod";

const outputSchema = z.object({ problems: z.array(z.object({ file: z.string(), problem: z.string() })) });
const base = process.env.BASE_REF ?? "origin/main";

await using reviewer = await startReviewer({
  cwd: process.cwd(),
  timeoutMs: 900_000,
  logger: { error: console.error },
});

for (const concern of ["bugs", "missing tests"]) {
  const round = await reviewer.review(`Look for ${concern} in the output of: git diff ${base}...HEAD`, {
    outputSchema,
  });
  // A round that did not complete has found nothing, which is not the same as nothing to find.
  if (round.status !== "completed") throw round.error;
  // As JSON, the model's text cannot pose as a command to the CI runner.
  for (const problem of round.output.problems) console.log(JSON.stringify({ concern, ...problem }));
  if (round.output.problems.length > 0) process.exitCode = 1;
}
console.log(`${reviewer.model} used ${reviewer.usage.totalTokens} tokens`);
