import * as ai from "ai";
import { expect, onTestFinished, test, vi } from "vitest";
import { chatOf } from "./chat.js";
import { closing, home } from "./support.js";

test("the example's route keeps a chat in one thread", async () => {
  const { codexHome, model } = await home(({ prompt }) => `Re: ${prompt}`);
  vi.stubEnv("CODEX_HOME", codexHome);
  onTestFinished(() => void vi.unstubAllEnvs());
  // biome-ignore lint/style/noRestrictedImports: the examples are programs, and have no exports
  const { codex, POST } = await import("../examples/dist/chat-route.js");
  closing(codex);
  const chat = chatOf(ai, POST);
  for (const text of ["One", "Two"]) await chat.sendMessage({ text });
  expect(chat.lastMessage.parts.at(-1).text).toBe("Re: Two");
  expect(model.requests[1].messages).toContainEqual({ role: "assistant", text: "Re: One" });
});
