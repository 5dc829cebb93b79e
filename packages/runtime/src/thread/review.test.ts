import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { httpError, shell, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { collect, realThread, runningWith, uniqueSleep, writeFiles } from "../../../../test/support.js";

const finding = (title, body) => ({
  title,
  body,
  confidence_score: 0.9,
  priority: 1,
  code_location: { absolute_file_path: "/src/a b.js", line_range: { start: 3, end: 4 } },
});
const REPORT = JSON.stringify({
  findings: [finding("[P1] Off by one — again", "It skips\n\n- the last"), finding("Unused", "Remove it")],
  overall_correctness: "patch is incorrect",
  overall_explanation: "Two faults",
  overall_confidence_score: 0.8,
});
const raw = (threadId) => ({ threadId, target: { type: "custom", instructions: "Look" } });

test("a review is confined and guarded, gives its findings, and leaves a history that can be rewound", async () => {
  const { codex, cwd, codexHome, model } = await realThread(["One"]);
  writeFiles(cwd, { "a.txt": "plain", "secret.txt": "hunter2" });
  writeFiles(codexHome, { "private.txt": "hunter2" });
  const thread = await codex.startThread({
    cwd,
    history: "full",
    sandbox: { mode: "workspace-write", denyRead: [join(cwd, "secret.txt")] },
    hooks: {
      beforeToolCall: ({ input }) => (input.command?.includes("forbidden") ? { block: "Not that" } : undefined),
    },
  });
  const reads = shell(`cat a.txt secret.txt ${codexHome}/private.txt; touch made`);
  model.enqueue(reads, shell("echo forbidden"), REPORT, "Two");
  const [, review, after] = [thread.send("First"), thread.review({ instructions: "Look" }), thread.send("Mend it")];
  const place = { path: "/src/a b.js", startLine: 3, endLine: 4 };
  expect(await review.outcome).toMatchObject({
    status: "completed",
    threadId: thread.id,
    usage: { totalTokens: 330 },
    output: {
      summary: "Two faults",
      findings: [
        { title: "Off by one — again", body: "It skips\n\n- the last", priority: 1, ...place },
        { title: "Unused", body: "Remove it", priority: undefined, ...place },
      ],
    },
  });
  const [read, blocked] = model.requests[3].toolOutputs;
  expect({ read, blocked, wrote: existsSync(join(cwd, "made")) }).toEqual({
    read: expect.stringMatching(/^(?!.*hunter2).*plain/s),
    blocked: expect.stringContaining("Not that"),
    wrote: false,
  });
  expect((await collect(review)).map(({ type }) => type)).toEqual(expect.arrayContaining(["started", "text"]));

  const { turnId, text } = await after.outcome;
  expect(text).toBe("Two");
  expect(model.requests[4].messages).toContainEqual({ role: "user", text: expect.stringContaining("Off by one") });
  expect(await collect(codex.turns(thread.id))).toHaveLength(2);
  expect(await collect(codex.turns((await thread.rewind(turnId)).id))).toHaveLength(1);
});

test("a review can be stopped at any moment, fails truly, and is withheld like any answer", async () => {
  const sleep = uniqueSleep();
  const beforeFinalize = ({ text }) => (text.includes("Two faults") ? { revise: "No" } : undefined);
  const { thread, model } = await realThread([shell(sleep)], { thread: { hooks: { beforeFinalize } } });
  expect((await thread.review().interrupt()).status).toBe("interrupted");
  const running = thread.review();
  await expect.poll(() => runningWith(sleep)).toContain(sleep);
  await expect(running.steer("More")).rejects.toMatchObject({ code: "not_steerable" });
  expect((await running.interrupt()).error.code).toBe("turn_interrupted");
  await expect.poll(() => runningWith(sleep)).toEqual([]);

  for (const options of [{ base: "--output=x" }, { base: "a", commit: "b" }, { instructions: " " }, { branch: "a" }])
    expect((await thread.review(options).outcome).error.code).toBe("invalid_option");
  expect((await thread.review({ base: "main" }).outcome).error.message).toMatch(/not a git repository/i);
  model.enqueue(httpError(400), REPORT, "Hi");
  expect((await thread.review().outcome).error?.code).toBe("turn_failed");
  const withheld = thread.review();
  expect((await withheld.outcome).error.code).toBe("invalid_output");
  expect(JSON.stringify([await withheld.outcome, await collect(withheld)])).not.toContain("Two faults");
  expect((await thread.send("Hello").outcome).text).toBe("Hi");
  model.enqueue(shell("true"), stall());
  expect((await thread.review({ maxSteps: 1 }).outcome).error.code).toBe("budget_exceeded");
});

test("a revision that does not exist fails the review, and is not found clean", async () => {
  const { thread, cwd } = await realThread(() => REPORT);
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=T", "-c", "user.email=t@example.com", ...args], { cwd });
  git("init", "--quiet", "--initial-branch=main");
  git("commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message=First");
  for (const options of [{ base: "mian" }, { commit: "f".repeat(40) }])
    expect((await thread.review(options).outcome).error?.code).toBe("invalid_option");
  expect((await thread.review({ base: "main" }).outcome).status).toBe("completed");
});

test("a message just after a raw review waits its turn, and the history has the review once", async () => {
  const { codex, thread } = await realThread([REPORT, "After"]);
  await codex.request("review/start", raw(thread.id));
  expect((await thread.send("Next").outcome).text).toBe("After");
  expect((await collect(codex.turns(thread.id))).map(({ status }) => status)).toEqual(["completed", "completed"]);
});
