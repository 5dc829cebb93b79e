// All that the page needs of a server. It has one user: give `USER` from your own login before others can reach it.
import type { Codex } from "@codex-harness/runtime";
import { type ChatThreadOptions, createChats } from "@codex-harness/runtime/ai-sdk";
import { Hono } from "hono";
import { csrf } from "hono/csrf";

const USER = "me";

export function createApp(codex: Codex, thread: ChatThreadOptions): Hono {
  const chats = createChats({ codex, thread: () => ({ sandbox: "workspace-write", approve: "page", ...thread }) });
  const app = new Hono();

  // Whoever approves has this machine's shell, so no other site may post here, or pass for this one.
  app.use(csrf(), async (c, next) => {
    if (!["127.0.0.1", "localhost"].includes(new URL(c.req.url).hostname)) return c.text("Forbidden", 403);
    c.header("content-security-policy", "default-src 'self'; img-src data:; frame-ancestors 'none'");
    return next();
  });

  app.get("/api/chat", async (c) => c.json(await chats.list(USER)));
  app.post("/api/chat", (c) => chats.respond(USER, c.req.raw));
  app.get("/api/chat/:id", async (c) => Response.json(await chats.messages(USER, c.req.param("id"))));
  app.get("/api/chat/:id/stream", (c) => chats.resume(USER, c.req.param("id")));
  app.post("/api/chat/:id/stop", async (c) => {
    await chats.stop(USER, c.req.param("id"));
    return c.body(null, 204);
  });
  return app;
}
