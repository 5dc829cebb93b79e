// A statement can reach the database long after its sender was told that the connection broke.
import { postgresStore } from "@codex-harness/postgres";
import { expect, test } from "vitest";
import { sql } from "../../../test/postgres.js";
import { gate } from "../../../test/support.js";
import { database, echo, fleet, POSTER } from "./fleet.fixture.js";

const db = database();

/** A store that fails the first statement that `matches`. `held` resolves to what sends it after all. */
function holdingBack({ schema }, matches) {
  const { promise: held, open: hold } = gate();
  let isArmed = true;
  async function query(text, values) {
    if (!matches(text, values) || !isArmed) return { rows: await sql(db.url, text, values) };
    isArmed = false;
    hold(() => sql(db.url, text, values));
    throw new Error("Connection terminated unexpectedly");
  }
  return { store: postgresStore({ pool: { query }, schema }), held };
}

test("a late release takes nothing from the turn that has begun since", async () => {
  const [started, answer] = [gate(), gate()];
  const made = await fleet(db, [() => started.open() ?? answer.promise.then(() => "Done"), echo]);
  const { store, held } = holdingBack(made, (text) => text.includes("SET owner = NULL"));
  const { chat } = await made.host({ store, queueMode: "followup" });
  await chat.configure({ effort: "low" });
  const sendLate = await held;
  for (const id of ["One", "Two"]) await chat.enqueue(id, { id });
  await started.promise;
  await sendLate();
  answer.open();
  expect([(await chat.outcome("One")).text, (await chat.outcome("Two")).text]).toEqual(["Done", "Re: Two"]);
});

test("a late erasure leaves what was said after the forget", async () => {
  const made = await fleet(db, echo);
  const { store, held } = holdingBack(made, (text) => /DELETE FROM \S+records/.test(text));
  const { chat } = await made.host({ store });
  await chat.send("Before");
  // With a message behind the forget, the host keeps the conversation.
  await Promise.all([chat.forget(), chat.send("After")]);
  await (await held)();
  expect((await chat.transcript()).entries.map(({ text }) => text)).toEqual(["After", "Re: After"]);
});

test("a host finds the conversation that a late claim gave it", async () => {
  const made = await fleet(db, echo);
  const poster = await made.host(POSTER);
  let [isFull, searches] = [false, 0];
  const { store, held } = holdingBack(made, (text, values) => {
    if (!text.includes("WITH due AS")) return false;
    searches++;
    // From then on it asks for nothing, so that only the late claim can take the conversation.
    if (isFull) values[1] = 0;
    else isFull = values[1] > 0;
    return values[1] > 0;
  });
  await made.host({ store });
  const sendLate = await held;
  await poster.chat.enqueue("Hello", { id: "1" });
  // The poster takes the message into the work, and gives the conversation up. No new command points at it then.
  await poster.chat.configure({ effort: "low" });
  await expect
    .poll(() => made.rows("SELECT FROM @conversations WHERE owner IS NULL AND taken = posted"))
    .toHaveLength(1);
  const before = searches;
  await expect.poll(() => searches).toBeGreaterThan(before + 1);
  expect(await sendLate()).toHaveLength(1);
  expect((await poster.chat.outcome("1")).text).toBe("Re: Hello");
});
