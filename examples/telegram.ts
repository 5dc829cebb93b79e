// A Telegram bot for a team. Each chat has its own conversation and folder, and a restart loses no message.
// Set TELEGRAM_TOKEN, and TELEGRAM_USERS to the ids of those who may use it, with commas between them.
import process from "node:process";
import { createBridge, fileStore } from "@codex-harness/bridge";
import { Bot, GrammyError, InlineKeyboard, InputFile } from "grammy";

const EDIT_EVERY_MS = 3000;
const { TELEGRAM_TOKEN = "", TELEGRAM_USERS = "", TELEGRAM_API_ROOT = "https://api.telegram.org" } = process.env;
const bot = new Bot(TELEGRAM_TOKEN, { client: { apiRoot: TELEGRAM_API_ROOT } });
/** By chat: the message that shows the answer while it streams. */
const drafts = new Map<string, { text: string; editedAt: number; messageId?: Promise<number | undefined> }>();
/** By approval: the message that has its buttons. */
const prompts = new Map<string, Promise<number>>();
/** By chat: how much of a reply has gone out, so that another attempt repeats none of it. */
const progress = new Map<string, { id: string; sent: number; draftId?: number }>();

// Only the message, since a failed request also holds the token.
const report = (error: Error): undefined => void console.error(error.message);
// A message holds 4,096 UTF-16 units, and a character takes up to two.
const split = (text: string): string[] => text.match(/\S.{0,2039}/gsu) ?? [];

/** Shows text in place of a message, or else in a new one. What does not fit goes into further messages. */
async function show(chat: string, text: string, messageId?: number): Promise<void> {
  for (const [at, part] of split(text).entries()) {
    await (at === 0 && messageId ? bot.api.editMessageText(chat, messageId, part) : bot.api.sendMessage(chat, part));
  }
}

async function closePrompt(chat: string, approvalId: string, text: string): Promise<void> {
  const prompt = prompts.get(approvalId);
  prompts.delete(approvalId);
  // An edit that names no buttons takes them down.
  if (prompt) await show(chat, text, await prompt);
}

async function download({ file_path }: { file_path?: string }): Promise<Uint8Array> {
  const url = `${TELEGRAM_API_ROOT}/file/bot${TELEGRAM_TOKEN}/${file_path}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(60_000) });
  if (!response.ok) throw new Error(`Telegram answered ${response.status} for the file.`);
  return new Uint8Array(await response.arrayBuffer());
}

const bridge = await createBridge({
  codex: { codexHome: process.env.CODEX_HOME, apiKey: process.env.OPENAI_API_KEY },
  store: fileStore("telegram-store"),
  logger: { error: console.error },
  sandbox: "workspace-write",
  host: {
    onEvent(chat, event) {
      if (event.type === "itemStarted" && event.item.type === "agentMessage") {
        drafts.set(chat, { editedAt: 0, ...drafts.get(chat), text: "" });
      } else if (event.type === "started") drafts.delete(chat);
      const draft = drafts.get(chat);
      if (!draft || event.type !== "text") return;
      draft.text += event.delta;
      if (Date.now() - draft.editedAt < EDIT_EVERY_MS) return;
      draft.editedAt = Date.now();
      const text = `${split(draft.text).at(-1) ?? ""} …`;
      draft.messageId = Promise.resolve(draft.messageId).then(async (id) => {
        if (!id) return (await bot.api.sendMessage(chat, text).catch(report))?.message_id;
        await show(chat, text, id).catch(report);
        return id;
      });
    },
    async deliver(chat, { id, text, media }) {
      const earlier = progress.get(chat);
      const draft = earlier?.id === id ? undefined : drafts.get(chat);
      if (draft) drafts.delete(chat);
      const reply = earlier?.id === id ? earlier : { id, sent: 0, draftId: await draft?.messageId };
      progress.set(chat, reply);
      const steps = [
        ...split(text).map((part, at) => () => show(chat, part, at === 0 ? reply.draftId : undefined)),
        ...media.map((path) => () => bot.api.sendDocument(chat, new InputFile(path))),
      ];
      try {
        for (const step of steps.slice(reply.sent)) {
          await step();
          reply.sent++;
        }
        progress.delete(chat);
      } catch (error) {
        // The bridge tries again, which is of no use once the bot is blocked or out of the chat.
        throw error instanceof GrammyError ? Object.assign(error, { retryable: error.error_code !== 403 }) : error;
      }
    },
    onOutcome: (chat, { error }) => error && show(chat, `That did not finish: ${error.message}`),
    ask: ({ conversationId, warning, prompts: asked }) => {
      const lines = asked.flatMap(({ text, options }) => [text, ...options.map(({ label }) => `- ${label}`)]);
      return show(conversationId, [warning ?? "", ...lines].join("\n"));
    },
    async approve({ id, conversationId: chat, sender, threadId, itemId, ...what }) {
      const buttons = new InlineKeyboard().text("Allow", `allow ${id}`).text("Deny", `deny ${id}`);
      const messageId = show(chat, JSON.stringify(what, null, 2))
        .then(() => bot.api.sendMessage(chat, `${sender?.name}, allow this?`, { reply_markup: buttons }))
        .then((message) => message.message_id);
      prompts.set(id, messageId);
      await messageId;
      return "pending" as const;
    },
    onNotice: (notice) =>
      notice.type === "decisionExpired" && closePrompt(notice.conversationId, notice.id, "Expired."),
  },
});

// Strangers would spend your tokens and approve their own requests, so they are not heard.
const team = bot.filter(({ from }) => TELEGRAM_USERS.split(/[, ]+/).includes(String(from?.id)));

team.command("stop", ({ chat }) => bridge.conversation(String(chat.id)).stop());

team.on(["message:text", "message:photo", "message:document"], async (context) => {
  const { chat, from, text, caption, photo, document, message_id } = context.message;
  const sender = { id: String(from.id), name: from.first_name };
  try {
    const name = document ? (document.file_name ?? "document") : "photo.jpg";
    const files = photo || document ? [{ name, data: await download(await context.getFile()) }] : [];
    // With its id, a message that Telegram sends a second time runs only once.
    await bridge
      .conversation(String(chat.id))
      .enqueue(text ?? caption ?? "", { id: String(message_id), sender, files });
  } catch (error) {
    await context.reply(`That was not taken: ${(error as Error).message}`);
  }
});

team.callbackQuery(/^(allow|deny) (.+)/, async (context) => {
  const [, choice, id = ""] = context.match;
  const sender = { id: String(context.from.id) };
  if (await bridge.decide(id, choice === "allow" ? "allow-once" : "deny", { sender }))
    await closePrompt(String(context.chatId), id, choice === "allow" ? "Allowed." : "Denied.");
  else if (prompts.has(id)) return context.answerCallbackQuery("This is not for you.");
  // A kill of the bot leaves buttons behind that it no longer knows.
  else await context.editMessageText("Expired.");
  return context.answerCallbackQuery();
});

bot.catch(report);
for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => bot.stop().catch(report));
await bot.start().finally(() => bridge.drain());
