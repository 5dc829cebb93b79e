import { cpSync } from "node:fs";
import { join } from "node:path";
import { fileStore } from "@codex-harness/bridge";
import { expect, test } from "vitest";
import { folder, ROOT } from "../support.js";
import { takeUp } from "./cut-turn.js";

function storeFrom(fixture) {
  const root = folder();
  cpSync(join(ROOT, "test/stores", fixture), root, { recursive: true });
  return fileStore(root);
}

test("files of format 1 go on from the transcript when the thread is gone, and the tool does not run again", async () => {
  const { run, notices } = await takeUp(storeFrom("turn-1"));
  expect(run).not.toHaveBeenCalled();
  expect(notices.map(({ type }) => type)).toContain("threadGone");
});

test("SQLite of format 2 goes on in its thread, with its note, its files and what is due later", async () => {
  const { bridge, chat, model } = await takeUp(storeFrom("sqlite-2"));
  expect(await chat.outcome("three")).toMatchObject({ threadId: (await chat.outcome("one")).threadId });
  expect(JSON.stringify(model.requests.at(-1).body.input)).toMatch(/Re: One.*Bergen is wet.*Sunny in Oslo.*report\.csv/);
  expect(await chat.status()).toMatchObject({ effort: "low" });
  expect(await chat.cancel("later")).toBe(true);
  expect(await bridge.conversations()).toEqual(["room"]);
});
