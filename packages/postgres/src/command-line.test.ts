// `codex-harness bridge` on a database.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { httpError, stall } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { sql } from "../../../test/postgres.js";
import { cli, folder, gate, ROOT } from "../../../test/support.js";
import { database, fleet } from "./fleet.fixture.js";

const db = database();
const run = (args, schema, url = db.url) =>
  cli(["bridge", ...args, "--store", url, "--schema", schema], { env: { XDG_DATA_HOME: folder() } });

test("a running bot's conversation is stopped, run again and forgotten", { timeout: 180_000 }, async () => {
  const asked = gate();
  const hang = () => {
    asked.open();
    return stall(gate().promise);
  };
  const { host, schema, delivered } = await fleet(db, [httpError(400), "Mended", hang], { logger: { warn() {} } });
  const { bridge, chat } = await host();
  await chat.send("Fail", { id: "m1" });
  expect(await run(["retry", "room", "m1"], schema)).toMatchObject({ code: 0, stderr: "" });
  expect(await chat.outcome("m1")).toMatchObject({ status: "completed" });
  expect(delivered).toMatchObject([{ text: "Mended", inReplyTo: ["m1"] }]);

  const outcome = chat.send("Hang", { id: "m2" });
  await asked.promise;
  const shown = JSON.parse((await run(["show", "room", "--json"], schema)).stdout);
  expect(shown).toMatchObject({ state: "running", running: [{ id: "m2" }], failed: [] });
  expect(await run(["stop", "room"], schema)).toMatchObject({ code: 0, stderr: "" });
  expect(await outcome).toMatchObject({ status: "interrupted" });
  expect(await run(["forget", "room"], schema)).toMatchObject({ code: 0, stderr: "" });
  expect(await bridge.conversations()).toEqual([]);
});

test("no schema is made or migrated, and a refused login does not print its password", async () => {
  const [old, missing] = [db.schema(), db.schema()];
  await sql(db.url, readFileSync(join(ROOT, "test/stores/postgres-1.sql"), "utf8").replaceAll("format_one", old));
  const tables = () =>
    sql(db.url, `SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('${old}', '${missing}') ORDER BY 2`);
  const before = await tables();
  const stranger = Object.assign(new URL(db.url), { username: "stranger", password: "hunter2" }).href;
  const [onOld, onMissing, refused] = await Promise.all([
    run(["stop", "room"], old),
    run(["forget", "room"], missing),
    run(["list", "--json"], old, stranger),
  ]);
  expect(onOld).toMatchObject({ code: 2, stderr: expect.stringContaining("older release") });
  expect(onMissing).toMatchObject({ code: 2, stderr: expect.stringContaining("has no store") });
  expect(await tables()).toEqual(before);
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("PostgreSQL failed") });
  expect(JSON.stringify(refused)).not.toContain("hunter2");
});
