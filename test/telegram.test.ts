// examples/telegram.ts, with the real grammY and the real Codex, against a stand-in for Telegram on loopback.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { httpError, patch, say, shell, stall } from "@codex-harness/testing";
import { expect, onTestFinished, test } from "vitest";
import { folder, gate, home, ROOT, start } from "./support.js";

const [ADA, BOB, STRANGER] = ["Ada", "Bob", "Eve"].map((first_name, at) => ({ id: at + 1, first_name }));
const ROOM = -100;

async function fakeTelegram() {
  const [updates, messages, toasts, refusals] = [[], [], [], []];
  let arrival = gate();
  const push = (update) => {
    updates.push({ update_id: updates.length + 1, ...update });
    arrival.open();
    arrival = gate();
  };
  const service = {
    messages,
    toasts,
    refusals,
    confirmed: 0,
    stops: 0,
    texts: (chat = ROOM) => messages.filter(({ chat_id }) => String(chat_id) === String(chat)).map(({ text }) => text),
    withButtons: () => messages.filter(({ reply_markup }) => reply_markup),
    write(from, text, { chat = ROOM, id = updates.length + 1 } = {}) {
      const entities = text.startsWith("/") ? [{ type: "bot_command", offset: 0, length: text.length }] : [];
      push({ message: { message_id: id, chat: { id: chat, type: "group" }, from, text, entities } });
    },
    attach(from, fields) {
      push({ message: { message_id: updates.length + 1, chat: { id: ROOM, type: "group" }, from, ...fields } });
    },
    press(from, { message_id, chat_id, reply_markup }, label) {
      const data = reply_markup.inline_keyboard.flat().find(({ text }) => text === label).callback_data;
      push({ callback_query: { id: "press", from, data, message: { message_id, chat: { id: Number(chat_id) } } } });
    },
  };
  const methods = {
    getMe: () => ({ id: 99, is_bot: true, username: "codex_bot" }),
    getFile: ({ file_id }) => ({ file_id, file_path: `files/${file_id}` }),
    deleteWebhook: () => true,
    async getUpdates({ offset, timeout }) {
      // Telegram does not send again what a bot has confirmed, also not after a restart.
      service.confirmed = Math.max(service.confirmed, offset - 1);
      if (!timeout) service.stops++;
      else if (updates.length <= service.confirmed) await arrival.promise;
      return updates.slice(service.confirmed);
    },
    sendMessage: (body) => messages.at(messages.push({ ...body, message_id: messages.length + 1 }) - 1),
    editMessageText: (body) => (messages[body.message_id - 1] = body),
    answerCallbackQuery: ({ text }) => Boolean(toasts.push(text)),
  };
  const server = createServer(async (request, response) => {
    const [, file] = request.url.split("/file/bot99:the-bot-token/files/");
    if (file) return response.writeHead(file === "gone" ? 404 : 200).end(`Bytes of ${file}\n`);
    const body = await json(request).catch(() => ({}));
    const refusal =
      body.text?.length > 4096 ? 400 : body.text?.startsWith("Refused") && !body.text.endsWith("…") && refusals.shift();
    const answer = refusal
      ? { ok: false, error_code: refusal, description: "Refused" }
      : { ok: true, result: await methods[request.url.split("/").at(-1)](body) };
    response.end(JSON.stringify(answer));
  });
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(service, { url: `http://127.0.0.1:${server.address().port}` });
}

async function setUp(script) {
  const [telegram, { codexHome, model }, cwd] = [await fakeTelegram(), await home(script), folder()];
  const env = {
    CODEX_HOME: codexHome,
    OPENAI_API_KEY: "",
    TELEGRAM_TOKEN: "99:the-bot-token",
    TELEGRAM_USERS: `${ADA.id},${BOB.id}`,
    TELEGRAM_API_ROOT: telegram.url,
  };
  const run = () => start(process.execPath, [join(ROOT, "examples/dist/telegram.js")], { cwd, env });
  return { telegram, model, cwd, run, bot: run() };
}

test("an answer streams into one message, a long one is split, and a repeat or a stranger runs nothing", async () => {
  const [rest, long] = [gate(), "🙂".repeat(3000)];
  const { telegram, model } = await setUp([
    [say("Looking", { phase: "commentary" }), stall(rest.promise), say("Found it")],
    long,
  ]);
  telegram.write(STRANGER, "Let me in");
  telegram.write(ADA, "Find it", { id: 50 });
  await expect.poll(telegram.texts).toEqual(["Looking …"]);
  rest.open();
  await expect.poll(telegram.texts).toEqual(["Found it"]);
  telegram.write(ADA, "Find it", { id: 50 });
  telegram.write(BOB, "Smile");
  await expect.poll(() => telegram.texts().join("")).toBe(`Found it${long}`);
  expect(model.requests.map(({ prompt }) => prompt)).toEqual([
    expect.stringContaining("Find it"),
    expect.stringContaining("Smile"),
  ]);
  expect(JSON.stringify(model.requests[1].messages)).toMatch(/Ada.*Bob/);
});

test("only who asked can press, and buttons come down after a press, a stop and a kill", async () => {
  // A patch outside the chat's own folder needs an approval.
  const outside = folder();
  const { telegram, bot, run } = await setUp(({ prompt, toolOutput }) =>
    toolOutput === undefined ? patch({ [join(outside, /touch (\w+)/.exec(prompt)[1])]: "Made" }) : "Done",
  );
  const made = (name) => existsSync(join(outside, name));
  const promptFor = async (text) => {
    telegram.write(ADA, text);
    await expect.poll(telegram.withButtons).toHaveLength(1);
    return telegram.withButtons()[0];
  };
  const first = await promptFor("touch allowed");
  expect(telegram.texts()).toEqual([expect.stringContaining(join(outside, "allowed")), "Ada, allow this?"]);
  telegram.press(BOB, first, "Allow");
  await expect.poll(() => telegram.toasts).toEqual(["This is not for you."]);
  expect(made("allowed")).toBe(false);
  telegram.press(ADA, first, "Allow");
  await expect.poll(() => telegram.texts().slice(1)).toEqual(["Allowed.", "Done"]);

  telegram.press(ADA, await promptFor("touch denied"), "Deny");
  await expect.poll(() => telegram.texts().slice(-2)).toEqual(["Denied.", "Done"]);

  await promptFor("touch stopped");
  telegram.write(ADA, "/stop");
  await expect.poll(() => telegram.texts().slice(-2)).toEqual(["Expired.", expect.stringContaining("did not finish")]);

  const stale = await promptFor("touch killed");
  bot.child.kill("SIGKILL");
  await bot.done;
  run();
  // The turn goes on, and the model is told that its patch was cut.
  await expect.poll(() => telegram.texts().at(-1)).toBe("Done");
  telegram.press(ADA, stale, "Allow");
  await expect.poll(telegram.withButtons).toEqual([]);
  expect(["allowed", "denied", "stopped", "killed"].filter(made)).toEqual(["allowed"]);
});

test("a chat sees neither another's folder, nor the store, nor the bot's token", async () => {
  const { telegram, cwd } = await setUp([
    shell("echo private > note; cat note"),
    ({ toolOutput }) => `First: ${toolOutput}`,
    () => shell(`cat ../../*/work/note; ls ${cwd}/telegram-store; env; echo end`),
    ({ toolOutput }) => `Second: ${toolOutput}`,
  ]);
  telegram.write(ADA, "Write");
  await expect.poll(() => telegram.texts().join()).toMatch(/private$|private\n$/);
  telegram.write(BOB, "Read", { chat: BOB.id });
  await expect.poll(() => telegram.texts(BOB.id).join("")).toMatch(/PATH=.*end\s*$/s);
  expect(telegram.texts(BOB.id).join("")).not.toMatch(/^private|store\.db|the-bot-token/m);
});

test("a document and a photo reach the model as files, and one that cannot be fetched is told", async () => {
  const { telegram, model } = await setUp(({ prompt, toolOutput }) =>
    toolOutput === undefined ? shell(`cat '${/"path":"(.*?)"/.exec(prompt)[1]}'`) : /Bytes of \w+/.exec(toolOutput)[0],
  );
  telegram.attach(ADA, { document: { file_id: "report", file_name: "../report.csv" }, caption: "Sum it" });
  await expect.poll(telegram.texts).toEqual(["Bytes of report"]);
  expect(JSON.stringify(model.requests[0].messages)).toContain("Sum it");
  telegram.attach(BOB, { photo: [{ file_id: "small" }, { file_id: "large" }] });
  await expect.poll(() => telegram.texts().slice(1)).toEqual(["Bytes of large"]);
  telegram.attach(ADA, { document: { file_id: "gone" } });
  await expect
    .poll(() => telegram.texts().slice(2))
    .toEqual(["That was not taken: Telegram answered 404 for the file."]);
});

test("a failed turn is told, a reply is tried again, and one that is forbidden blocks no other", async () => {
  const { telegram } = await setUp([httpError(400), "Refused once", "Refused for good", "Next"]);
  telegram.write(ADA, "Fail");
  await expect.poll(telegram.texts).toEqual([expect.stringMatching(/did not finish.*Scripted failure/)]);
  telegram.refusals.push(500);
  telegram.write(ADA, "One");
  await expect.poll(telegram.texts).toContain("Refused once");
  telegram.refusals.push(403);
  telegram.write(ADA, "Two");
  await expect.poll(() => telegram.refusals).toEqual([]);
  telegram.write(ADA, "Three");
  await expect.poll(telegram.texts).toContain("Next");
  expect(telegram.texts()).not.toContain("Refused for good");
});

test("a long reply goes on at the part that Telegram refused", async () => {
  const parts = ["First", "Second", "Refused", "Fourth"].map((word) => word.padEnd(2040, "."));
  const { telegram } = await setUp([parts.join("")]);
  telegram.refusals.push(429);
  telegram.write(ADA, "Write much");
  await expect.poll(() => telegram.texts().slice(1)).toEqual(parts.slice(1));
  expect({ first: telegram.texts()[0], refusals: telegram.refusals }).toEqual({ first: parts[0], refusals: [] });
});

test("SIGTERM lets the running turn finish, and the next start takes up what waited", async () => {
  const rest = gate();
  const { telegram, bot, run } = await setUp([
    [say("Working", { phase: "commentary" }), stall(rest.promise), say("For Ada")],
    "For Bob",
  ]);
  telegram.write(ADA, "First");
  await expect.poll(telegram.texts).toEqual(["Working …"]);
  telegram.write(BOB, "Second");
  await expect.poll(() => telegram.confirmed).toBe(2);
  bot.child.kill("SIGTERM");
  await expect.poll(() => telegram.stops).toBe(1);
  rest.open();
  expect(await bot.done).toEqual({ code: 0, stdout: "", stderr: "" });
  expect(telegram.texts()).toEqual(["For Ada"]);
  run();
  await expect.poll(telegram.texts).toEqual(["For Ada", "For Bob"]);
});
