// npm run generate
import { fileURLToPath } from "node:url";
import { preparePin } from "./pin.js";
import { main, ROOT, readJson } from "./workspace.js";

await main(async () => {
  const { dependencies } = await readJson<{ dependencies: Record<string, string> }>("package.json");
  const wanted = dependencies["@openai/codex"];
  const pin = await preparePin(fileURLToPath(new URL("node_modules/.bin/codex", ROOT)));
  if (pin.version !== wanted)
    throw new Error(`Codex ${pin.version} is installed, but ${wanted} is pinned. Run "npm ci".`);
  await pin.write();
});
