// Serves the chat page: npm run web [-- --real] [--port 3000]
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { connect } from "@codex-harness/runtime";
import { scriptedHome } from "@codex-harness/testing";
import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { play } from "./script.js";
import { createApp } from "./server.js";

const { values } = parseArgs({ options: { real: { type: "boolean" }, port: { type: "string", default: "3000" } } });
const scripted = values.real ? undefined : await scriptedHome(play, { record: false });
const codex = await connect({ codexHome: scripted?.codexHome });

const app = createApp(codex, { cwd: scripted?.cwd ?? process.env.INIT_CWD });
app.use(serveStatic({ root: fileURLToPath(new URL("public", import.meta.url)) }));
serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(values.port) }, ({ port }) =>
  console.log(
    `Open http://127.0.0.1:${port}/ for ${scripted ? "a scripted model. --real uses your login." : "Codex."}`,
  ),
);

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, async () => {
    await codex.close();
    await scripted?.close();
    process.exit();
  });
}
