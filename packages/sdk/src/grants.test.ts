// A cut of matrix.test.ts.
import { expect, test } from "vitest";
import { compareGrants } from "./grants.fixture.js";

test.each([
  [{ home: "full profile", config: "read-only" }, ["run"]],
  [{ home: "full access", options: "read-only" }, ["run"]],
  [{ place: "trusted, in a worktree" }, ["cwd", "run"]],
  [{ home: "full access", place: "trusted, and read-only by its own word" }, ["run"]],
  [{ home: "only TMPDIR", options: "more, with no mode" }, ["cwd", "extra", "TMPDIR", "network", "run"]],
  [{ home: "workspace profile", options: "more, with no mode" }, ["cwd", "extra", "outside", "TMPDIR", "run"]],
  [{ home: "full profile", config: "workspace profile" }, ["cwd", "extra", "outside", "TMPDIR", "run"]],
  [{ home: "writable", place: "unknown, and offline by its own word" }, "refused"],
])("%j grants what the official SDK does", async (choice, expected) => {
  expect(await compareGrants(choice)).toEqual(expected);
});
