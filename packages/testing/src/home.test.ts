import { once } from "node:events";
import { createServer } from "node:http";
import { run } from "@codex-harness/runtime";
import { shell } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { closing, home } from "../../../test/support.js";

test.each([
  ["HTTP_PROXY", {}],
  ["http_proxy", { NO_PROXY: "kept.test" }],
  ["ALL_PROXY", { no_proxy: "kept.test" }],
])("the scripted model is reached directly under %s and %j", async (name, exempt) => {
  const proxied = [];
  const proxy = createServer((request, response) => {
    proxied.push(request.url);
    response.writeHead(502).end();
  });
  await once(closing(proxy).listen(0, "127.0.0.1"), "listening");
  const { codexHome, cwd, model } = await home([shell("printenv NO_PROXY"), "Done"]);
  const url = `http://127.0.0.1:${proxy.address().port}`;
  const env = { NO_PROXY: undefined, no_proxy: undefined, ...exempt, [name]: url };
  const { text } = await run("Go", { codexHome, cwd, env, passEnv: ["NO_PROXY"] });
  expect({ text, proxied }).toEqual({ text: "Done", proxied: [] });
  expect(model.requests[1].toolOutput).toContain(Object.values(exempt)[0] ?? "127.0.0.1");
});
