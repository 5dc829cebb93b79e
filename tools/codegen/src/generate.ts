// npm run generate
import { preparePin } from "./pin.js";
import { INSTALLED_CODEX, main, readJson } from "./workspace.js";

await main(async () => {
  const { dependencies } = await readJson<{ dependencies: Record<string, string> }>("package.json");
  const wanted = dependencies["@openai/codex"];
  const pin = await preparePin(INSTALLED_CODEX);
  if (pin.version !== wanted)
    throw new Error(`Codex ${pin.version} is installed, but ${wanted} is pinned. Run "npm ci".`);
  await pin.write();
});
