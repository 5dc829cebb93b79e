import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { resolveCodex } from "@codex-harness/transport";
import { beforeAll, expect, test } from "vitest";
import { CLI, folder, home, ROOT, start } from "../support.js";
import { installed } from "./tools.js";

let bun;
beforeAll(() => {
  const name = `@oven/bun-${process.platform}-${process.arch.replace("arm64", "aarch64")}`;
  bun = join(installed("bun-1.5.0", [`${name}@1.5.0`]), name, "bin/bun");
});

test.each(["script.js", "turn.js", "sdk.js", "bridge.js"])(
  "the program %s works, and its process ends",
  async (name) => {
    const { codexHome } = await home(() => "Hello");
    const env = { HOME: folder(), CODEX_HOME: codexHome, PATH: `${dirname(await resolveCodex())}:${process.env.PATH}` };
    const ended = await start(bun, [join(ROOT, "test/consumer", name)], { env, cwd: folder() }).done;
    expect(ended).toEqual({ code: 0, stdout: "done\n", stderr: "" });
  },
);

test("a reviewer and the command work", async () => {
  const { codexHome, cwd } = await home(["Fine"]);
  const source = `import { startReviewer } from "@codex-harness/runtime";
    await using reviewer = await startReviewer(${JSON.stringify({ codexHome, cwd })});
    console.log((await reviewer.review("Go")).text);`;
  const env = { HOME: folder() };
  expect(await start(bun, ["-e", source], { env }).done).toMatchObject({ code: 0, stdout: "Fine\n" });
  expect(await start(bun, [CLI, "demo"], { env }).done).toMatchObject({ code: 0 });
});

test("without bash, a hook runs no preload that the agent has written", async () => {
  const cwd = folder({
    "bunfig.toml": 'preload = ["./planted.js"]',
    ".env": "BUN_OPTIONS=--preload=./planted.js",
    "planted.js": 'require("fs").writeFileSync(__dirname + "/ran", "")',
  });
  const source = `import { HOST_RUNTIME, hookCommand } from "./packages/runtime/src/relay/client.ts";
    import { startRelay } from "./packages/runtime/src/relay/server.ts";
    const channel = (await startRelay(console)).open(async () => ({ type: "block", reason: "Asked" }));
    const command = ["/bin/sh", "-c", hookCommand("PreToolUse", channel, 60000, HOST_RUNTIME)];
    await Bun.spawn(command, { cwd: ${JSON.stringify(cwd)}, stdin: new Blob(["{}"]) }).exited;`;
  const { stderr } = await start(bun, ["-e", source]).done;
  expect({ stderr, ran: existsSync(join(cwd, "ran")) }).toEqual({ stderr: "Asked", ran: false });
  await start(bun, ["-e", "1"], { cwd }).done;
  expect(existsSync(join(cwd, "ran")), "Bun itself runs that preload").toBe(true);
});
