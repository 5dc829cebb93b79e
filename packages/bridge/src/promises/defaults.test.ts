// With no option set, a bot shows the model nothing of its host's.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { shell } from "@codex-harness/testing";
import { expect, test } from "vitest";
import { plantedHost } from "../../../../test/planted.js";
import { folder, node } from "../../../../test/support.js";
import { echo } from "../bridge.fixture.js";

/** Runs the README's bot from a folder, and resolves to its reply. */
async function bot({ codexHome, env }, from, text, options = {}) {
  const source = `
    import { createBridge, fileStore } from "@codex-harness/bridge";
    process.chdir(${JSON.stringify(from)});
    const { store = "bot-store", ...options } = ${JSON.stringify(options)};
    const bridge = await createBridge({
      codex: { codexHome: ${JSON.stringify(codexHome)} },
      store: fileStore(store),
      host: { deliver: (_, reply) => console.log(reply.text) },
      ...options,
    });
    await bridge.conversation("general").send(${JSON.stringify(text)}, { sender: { id: "U7", name: "Ada" } });
    await bridge.close();`;
  const { code, stdout, stderr } = await node(source, { env }).done;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

test("the README's bot reads no secret, not the .env beside it, and loads no skill of the user's", async () => {
  const host = await plantedHost(echo);
  const look = (options) => host.model.enqueue(host.hunt) ?? bot(host, host.project, "Use $mine", options);
  expect(await look()).toMatch(/^(?!.*OWN).*PATH=/s);
  expect(await look({ cwd: "." })).toContain("OWN");
  expect(host.leaked()).toEqual([]);

  // The hunt does find them where nothing hides them.
  await look({ cwd: ".", isolate: false });
  expect(host.leaked()).toEqual(expect.arrayContaining(["PLANTED_ENV", "PLANTED_SSH"]));
});

test("a host that lies among the system's files, as in /usr/src/app, is no part of the system", async () => {
  // Only root could make that folder, so one that is there stands in for it.
  const [app, other] = readdirSync("/usr/share", { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join("/usr/share", name))
    .filter((path) => readdirSync(path).length > 0);
  const host = await plantedHost([
    shell(`for d in ${app} ${other}; do echo "$d $(ls $d 2>/dev/null | wc -l)"; done`),
    echo,
  ]);
  const reply = await bot(host, app, "Look", { store: folder() });
  expect(reply).toMatch(new RegExp(`${app} 0\n${other} [1-9]`));
});
