import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { copyStore, memoryStore } from "@codex-harness/bridge";
import { postgresStore } from "@codex-harness/postgres";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { sql } from "../../../test/postgres.js";
import { takeUp } from "../../../test/stores/cut-turn.js";
import { joined, whole } from "../../../test/stores/support.js";
import { folder, ROOT } from "../../../test/support.js";
import { allText, database, echo, fleet } from "./fleet.fixture.js";

const db = database();

async function restored(fixture) {
  const schema = db.schema();
  const rows = (text) => sql(db.url, text.replaceAll("@", `${schema}.`));
  await sql(db.url, readFileSync(join(ROOT, "test/stores", fixture), "utf8").replace(/format_(one|two)/g, schema));
  await rows(`UPDATE @${fixture.endsWith("1.sql") ? "hosts" : "members"} SET lease_until = now()`);
  return { schema, rows, store: () => postgresStore({ connectionString: db.url, schema }) };
}

const outlineOf = ({ commands }) => commands.map(({ body, result }) => result?.value.text ?? body.id ?? body.type);
const CUT_TURN = ["Re: Zero", "Re: One", "two", "three", "compact", "four", "configure"];

test("a cut turn and the commands that no owner had taken come along, for hosts that start at once", async () => {
  const { store, rows } = await restored("postgres-turn-1.sql");
  const { work } = JSON.parse((await rows("SELECT value FROM @records WHERE name = 'work'"))[0].value);
  await expect(store().open()).rejects.toThrow("Start a host on it first");
  const migrated = store();
  const [host] = await Promise.all([migrated, store(), store()].map(joined));
  const room = await whole(migrated, "room");
  expect(outlineOf(room)).toEqual(CUT_TURN);
  expect(room.state).toMatchObject({ decisions: work.decisions, job: { token: room.commands[2].token } });
  const undelivered = [...room.values("reply"), ...room.values("end")];
  expect(undelivered.map(({ id }) => id).sort()).toEqual(work.outbox.map(({ id }) => id).sort());
  expect(await migrated.conversation("room")).toMatchObject({ state: "asking", waiting: 2 });
  expect(await host.claimedIds({ toRun: 9 })).toEqual(["new", "room"]);
  expect(await rows("SELECT FROM @records WHERE key NOT IN (SELECT key FROM @conversations)")).toEqual([]);
});

test("a rollout comes in pieces, however large its rows were, and a copy carries it on", async () => {
  const { store, rows } = await restored("postgres-1.sql");
  await rows(`INSERT INTO @rollouts SELECT key, thread, name, length(bytes), convert_to(repeat('0123456', 1300000), 'UTF8')
    FROM @rollouts`);
  const parts = await rows("SELECT name, bytes FROM @rollouts ORDER BY start");
  const [migrated, copy, bytes] = [store(), memoryStore(), Buffer.concat(parts.map((part) => part.bytes))];
  await joined(migrated);
  expect(await copyStore(migrated, copy, { codexHome: folder() })).toEqual({ copied: 1, skipped: 0 });
  const { state, ofKind } = await whole(copy, "room");
  const pieces = ofKind("rollout");
  const tail = createHash("sha256").update(bytes.subarray(-4096)).digest("hex");
  expect(state.thread.rollout).toEqual([{ path: parts[0].name, size: bytes.length, tail }]);
  expect(Buffer.concat(pieces.map((piece) => piece.bytes)).equals(bytes)).toBe(true);
  expect(pieces.at(-1).index + pieces.at(-1).bytes.length).toBe(bytes.length);
  expect(Math.max(...pieces.map((piece) => piece.bytes.length))).toBe(2 ** 20);
});

test("it waits for the old hosts' end, and then none of them can write", async () => {
  const { store, rows } = await restored("postgres-turn-1.sql");
  await rows("UPDATE @hosts SET lease_until = now() + '1 hour'");
  const refusal = { code: "store_locked", message: expect.stringContaining("older release") };
  await expect(joined(store())).rejects.toMatchObject(refusal);
  expect(await rows("TABLE @format")).toEqual([{ version: 1 }]);
  await rows("UPDATE @hosts SET lease_until = now()");
  await joined(store());
  // The old release refuses this at its start, and each of its writes names one of the others.
  expect(await rows("SELECT max(version) FROM @format")).toEqual([{ max: 2 }]);
  for (const old of ["FROM @hosts", "id_key FROM @commands", "taken FROM @conversations", "FROM @old_records"])
    await expect(rows(`SELECT ${old}`)).rejects.toThrow("does not exist");
});

test("a damaged conversation costs only itself, and keeps its old records", async () => {
  const { store, rows } = await restored("postgres-turn-1.sql");
  await rows("UPDATE @records SET value = '{' WHERE name = 'binding'");
  const migrated = store();
  await joined(migrated);
  const { state, ofKind } = await whole(migrated, "room");
  expect(state.damage).toContain("not JSON");
  expect(ofKind("damaged").map(({ name }) => name)).toEqual(["binding", "mirror-0", "work"]);
  expect((await migrated.conversation("new")).stored.damage).toBeUndefined();
});

test("a migration that is cut after any write goes on with the next start", async () => {
  const { store, schema } = await restored("postgres-turn-1.sql");
  const pool = new pg.Pool({ connectionString: db.url });
  onTestFinished(() => pool.end());
  let starts = 0;
  for (let host; !host; starts++) {
    let writesLeft = starts + 1;
    async function query(text, values) {
      if (writesLeft === 0) throw new Error("Killed");
      if (/INSERT|DELETE|DROP/.test(text)) writesLeft--;
      return pool.query(text, values);
    }
    host = await joined(postgresStore({ pool: { query }, schema })).catch(({ message }) => {
      expect(message).toContain("Killed");
    });
    await host?.leave();
  }
  const migrated = store();
  await joined(migrated);
  expect(starts).toBeGreaterThan(4);
  expect(outlineOf(await whole(migrated, "room"))).toEqual(CUT_TURN);
  expect(outlineOf(await whole(migrated, "new"))).toEqual(["hello"]);
  expect((await pool.query(`SELECT FROM ${schema}.commands`)).rows).toHaveLength(8);
});

test("format 1 opens, and its waiting message runs in the thread that it had", async () => {
  const [made, { store, rows }] = [await fleet(db, echo), await restored("postgres-1.sql")];
  await rows("UPDATE @commands SET expires = now() + '1 day' WHERE result IS NOT NULL");
  const { chat } = await made.host({ store: store() });
  const first = await chat.outcome("1");
  expect(await chat.outcome("2")).toMatchObject({ text: "Re: Two", threadId: first.threadId });
  expect({ text: first.text, notices: made.notices }).toEqual({ text: "Re: One", notices: [] });
  expect(allText(made.model.requests[0])).toContain("Re: One");
});

test("a cut turn of format 1 goes on, and the commands behind it are carried out", async () => {
  const { bridge, chat, run } = await takeUp((await restored("postgres-turn-1.sql")).store());
  expect(run).not.toHaveBeenCalled();
  expect(await chat.outcome("four")).toMatchObject({ status: "completed" });
  expect(await chat.status()).toMatchObject({ effort: "medium" });
  expect(await bridge.conversation("new").outcome("hello")).toMatchObject({ status: "completed" });
});

test("a cut turn of format 2 goes on in its thread", async () => {
  const { chat, model } = await takeUp((await restored("postgres-2.sql")).store());
  expect(await chat.outcome("three")).toMatchObject({ threadId: (await chat.outcome("one")).threadId });
  expect(JSON.stringify(model.requests.at(-1).body.input)).toMatch(
    /Re: One.*Bergen is wet.*Sunny in Oslo.*report\.csv/,
  );
  expect(await chat.cancel("later")).toBe(true);
});
