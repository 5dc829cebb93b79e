// A bot behind HTTP, with its conversations in PostgreSQL. The path names the conversation:
//   curl localhost:8080/general --header "Idempotency-Key: event-81" --data Hello
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createBridge } from "codex-harness/bridge";
import { postgresStore } from "codex-harness/postgres";

const { BOT_HOME, DATABASE_URL, OPENAI_API_KEY, PORT = 8080 } = process.env;
const bridge = await createBridge({
  codex: { codexHome: BOT_HOME, apiKey: OPENAI_API_KEY },
  store: postgresStore({ connectionString: DATABASE_URL }),
  logger: { warn: console.warn, error: console.error },
});

const server = createServer(async (request, response) => {
  // A browser sends no such header to another site unasked, so no web page can write here.
  const id = request.headers["idempotency-key"];
  if (request.method !== "POST" || !id) return response.writeHead(400).end("POST a text with an Idempotency-Key.\n");
  try {
    const outcome = await bridge.conversation(request.url.slice(1)).send(await text(request), { id });
    if (outcome.error) throw outcome.error;
    response.end(`${outcome.text}\n`);
  } catch (error) {
    console.error(error.message);
    response.writeHead(500).end(`${error.code}\n`);
  }
}).listen(PORT, () => console.log("Listening"));

process.once("SIGTERM", async () => {
  server.close();
  await bridge.drain();
});
