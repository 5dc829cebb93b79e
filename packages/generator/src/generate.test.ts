// On a stand-in with a tiny schema, which is quick. test/generate.test.ts has the real binary.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { generateProtocol } from "@codex-harness/generator";
import { expect, test } from "vitest";
import { cli, folder, node, writeFiles } from "../../../test/support.js";

const object = (properties = {}) => ({ type: "object", properties, required: Object.keys(properties) });
const union = (method, params) => ({
  oneOf: [object({ method: { type: "string", enum: [method] }, params: { $ref: `#/definitions/${params}` } })],
});

/** A Codex whose one request has no response type. */
function codexWith({ params = "PingParams", description } = {}) {
  const definitions = {
    ClientRequest: union("ping", params),
    ServerRequest: union("ask", "AskParams"),
    ServerNotification: union("told", "AskParams"),
    ClientNotification: union("hello", "AskParams"),
    AskParams: object(),
    AskResponse: object(),
    [params]: { ...object({ count: { type: "integer", description } }), description },
  };
  const made = folder({
    "schema.json": JSON.stringify({ definitions }),
    codex: `#!/bin/sh
      [ "$1" = --version ] && exec echo codex-cli 9.0.0
      cp "$(dirname "$0")/schema.json" "$5/codex_app_server_protocol.schemas.json"`,
  });
  return join(made, "codex");
}

test("the command names a method with no response type, whose result is unknown and passes unchecked", async () => {
  const out = join(folder({ "package.json": '{ "type": "commonjs" }' }), "a folder/codex");
  const { code, stdout } = await cli(["generate", "--codex", codexWith(), "--out", out]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/Codex 9\.0\.0.*unknown:\n {2}ping\n$/s) });
  expect(readFileSync(join(out, "index.d.ts"), "utf8")).toContain("{ params: Schema.PingParams; result: unknown }");

  const program = `import { loadValidator } from "@codex-harness/protocol";
    import { protocol } from ${JSON.stringify(join(out, "index.js"))};
    const issues = async (part) => (await loadValidator("clientRequest", "ping", part, protocol))({ count: "1" });
    console.log(JSON.stringify({ params: await issues("params"), result: await issues("result") }));`;
  expect(JSON.parse((await node(program).done).stdout)).toMatchObject({ params: [{ path: "/count" }], result: [] });
});

test("--check exits 1 for a missing, changed or left-over file, and writes nothing", async () => {
  const [out, codexPath] = [join(folder(), "codex"), codexWith()];
  const check = () => cli(["generate", "--codex", codexPath, "--out", out, "--check", "--json"]);
  expect({ code: (await check()).code, made: existsSync(out) }).toEqual({ code: 1, made: false });

  await generateProtocol({ out, codexPath });
  const types = readFileSync(join(out, "types.d.ts"), "utf8");
  writeFiles(out, { "index.js": "", "validators/Old.js": types });
  const { code, stdout } = await check();
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 1, stale: ["index.js", "validators/Old.js"] });
  expect(readFileSync(join(out, "index.js"), "utf8")).toBe("");
});

test("line ends and a byte-order mark make no file stale", async () => {
  const [out, codexPath] = [folder({ ".gitkeep": "" }), codexWith()];
  const { stale: written } = await generateProtocol({ out, codexPath });
  const saved = (path) => `\ufeff${readFileSync(join(out, path), "utf8").replaceAll("\n", "\r\n")}`;
  writeFiles(out, Object.fromEntries(written.map((path) => [path, saved(path)])));
  expect(written).toContain("index.js");
  expect(await generateProtocol({ out, codexPath, check: true })).toMatchObject({ stale: [] });
});

test("another version replaces the generated files, and leaves the user's own", async () => {
  const out = folder();
  await generateProtocol({ out, codexPath: codexWith() });
  writeFiles(out, { "validators/mine.js": "" });
  await generateProtocol({ out, codexPath: codexWith({ params: "PongParams" }) });
  const names = readdirSync(join(out, "validators")).sort();
  expect(names).toEqual(["AskParams.js", "AskResponse.js", "PongParams.js", "mine.js"]);
});

test("the end of a comment in a description stays text", async () => {
  const out = folder();
  await generateProtocol({ out, codexPath: codexWith({ description: "Takes src/**/*.ts and */ more" }) });
  const code = readFileSync(join(out, "types.d.ts"), "utf8").replace(/\/\*.*?\*\//gs, "");
  expect(code).toContain("count: number");
  expect(code).not.toContain("more");
});

test.each([
  ["a folder of the user's", (out) => ({ out }), "invalid_option", /holds files that were not generated/],
  ["a file as the folder", (out) => ({ out: join(out, "package.json") }), "invalid_option", /Cannot use the folder/],
  ["no folder", () => ({ out: "" }), "invalid_option", /out is missing/],
  ["two Codexes", () => ({ codexVersion: "0.177.3" }), "invalid_option", /Give one of them/],
  ["a range", () => ({ codexPath: undefined, codexVersion: "^0.1" }), "invalid_option", /exact version/],
  ["a missing binary", (out) => ({ codexPath: join(out, "none") }), "binary_not_found", /not an executable/],
  ["an odd type name", () => ({ codexPath: codexWith({ params: "A.B" }) }), "schema_unavailable", /named "A.B"/],
])("%s is refused, and nothing is written", async (_, optionsFor, code, message) => {
  const project = folder({ "package.json": "{}" });
  const failure = generateProtocol({ out: join(project, "codex"), codexPath: codexWith(), ...optionsFor(project) });
  await expect(failure).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  const left = { names: readdirSync(project), manifest: readFileSync(join(project, "package.json"), "utf8") };
  expect(left).toEqual({ names: ["package.json"], manifest: "{}" });
});
