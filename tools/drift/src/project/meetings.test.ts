import { checkDrift, failsOn, formatReport } from "@codex-harness/drift";
import { expect, test } from "vitest";
import { folder } from "../../../../test/support.js";
import { boolean, bundle, list, object, oneOf, ref, saved, string, values, variant } from "../bundle.fixture.js";

const side = (isOld) => {
  const old = (value, otherwise = {}) => (isOld ? value : otherwise);
  const requests = {
    "thread/start": "ThreadStartParams",
    "thread/list": "ThreadListParams",
    "review/start": "ReviewStartParams",
    "file/send": "FileSendParams",
    ...old({ "thread/rollback": "ThreadStartParams" }),
  };
  return bundle(
    {
      ThreadStartParams: object({}, { input: ref("Source") }),
      ThreadStartResponse: object({ thread: ref("Thread") }),
      ThreadListParams: object({}, old({ isPinned: boolean })),
      ThreadListResponse: object(),
      ReviewStartParams: object({}, { delivery: ref("ReviewDelivery") }),
      ReviewStartResponse: object(),
      FileSendParams: object(old({}, { mediaType: string }), { retry: object(old({}, { maxTries: string })) }),
      FileSendResponse: object(),
      Source: oneOf(variant("text"), variant("file"), ...old([variant("clipboard")], [])),
      Thread: object(
        { items: list(ref("Item")), status: values("idle", ...old([], ["paused"])) },
        old({ gitInfo: string }),
      ),
      Item: oneOf(
        variant("text"),
        variant("image", old({ url: string, altText: string }), old({}, { altText: string })),
      ),
      ReviewDelivery: values("inline", ...old(["detached"], [])),
    },
    { requests },
  );
};
const check = (files, more) =>
  checkDrift({ from: saved(side(true)), to: saved(side(false)), project: folder(files), ...more });
const alarmsOf = ({ changes }) =>
  changes
    .filter(({ standing }) => standing === "counts")
    .flatMap(({ path, uses }) => uses.map(({ file, line }) => `${path} ${file}:${line}`));

test("a client that names no changed field passes, and is told what touches its methods", async () => {
  const report = await check({ "main.go": 'call("thread/start", nil)\ncall("thread/list", nil)' });
  expect(failsOn(report)).toBe(false);
  expect(formatReport(report)).toMatch(
    /^PASS.*not seen to be met.*Thread.gitInfo.*ThreadListParams.isPinned.*"paused"/s,
  );
  expect(failsOn(report, "widened")).toBe(true);
});

const ALL = 'rpc("thread/start"); rpc("thread/list"); rpc("review/start")\n';

test.each([
  ['call(map[string]any{"isPinned": true})', "ThreadListParams.isPinned"],
  ["list_threads(is_pinned=True)", "ThreadListParams.isPinned"],
  ['params.put("isPinned", true);', "ThreadListParams.isPinned"],
  ['params["isPinned"] = true', "ThreadListParams.isPinned"],
  ["send({ limit, isPinned })", "ThreadListParams.isPinned"],
  [`echo "{\\"isPinned\\":true}"`, "ThreadListParams.isPinned"],
  ['#[serde(rename = "isPinned")]', "ThreadListParams.isPinned"],
  ["show(thread.gitInfo)", "Thread.gitInfo"],
  ['if thread["gitInfo"]:', "Thread.gitInfo"],
  ["thread.getGitInfo()", "Thread.gitInfo"],
  ['if (item.type === "image") show(item.url.length)', "Item[type=image].url"],
  ['review(target, "detached")', "ReviewDelivery"],
  ["delivery: detached", "ReviewDelivery"],
  ["Some(ReviewDelivery::Detached)", "ReviewDelivery"],
  ['input = { type: "clipboard" }', "Source"],
  ["const isPinned = pins.has(id); if (isPinned) show()"],
  ["if (row.isPinned) show()"],
  ['reply({ "gitInfo": null })'],
  ['// send "isPinned": true'],
  ['"""Takes is_pinned=True."""'],
  ['send({ type: "image", url: address })'],
  ['if (item.type === "image") show(item.altText)'],
  ["open(page.url)"],
  ['spawn(program, { detached: true }); head({ state: "detached" })'],
])("beside the methods, %s meets %s", async (line, path) => {
  expect(alarmsOf(await check({ client: ALL + line }))).toEqual(path ? [`${path} client:2`] : []);
});

test("a name counts in files that have to do with the method, and in no others", async () => {
  const report = await check({
    "methods.py": 'THREAD_LIST = "thread/list"\nSTART = "thread/start"\nREVIEW = "review/start"',
    "list.py": 'call(THREAD_LIST,\n  {"isPinned": True})',
    "types.go": 'type Thread struct {\n\tGitInfo string `json:"gitInfo"`\n}\ntype Tab struct {\n\tIsPinned bool\n}',
    "types.rs": "enum ReviewDelivery {\n    Inline,\n    Detached,\n}",
    "settings.json": '{\n"reviewDelivery": "detached"}',
    "tabs.ts": 'save({ isPinned: true }, "detached", repo.gitInfo)',
    "start_test.go": 'fake("thread/start").GitInfo',
    "chat.go": "session.ThreadStart(channel)\nshow(repo.GitInfo)",
    SUMS: "a9 schema/ThreadRollbackParams.json",
    "spare.go": "type ThreadRollbackResponse struct{}",
    "types_gen.go": '// Code generated. DO NOT EDIT.\nconst ReviewDeliveryDetached ReviewDelivery = "detached"',
  });
  expect(alarmsOf(report)).toEqual([
    "ReviewDelivery settings.json:2",
    "ReviewDelivery types.rs:3",
    "Thread.gitInfo types.go:2",
    "Thread.gitInfo start_test.go:1",
    "ThreadListParams.isPinned list.py:2",
  ]);
});

test("a method that is given by name, or reached through a binding, is followed too", async () => {
  expect(alarmsOf(await check({ "a.ts": "thread.gitInfo" }, { methods: ["thread/start"] }))).toEqual([
    "Thread.gitInfo a.ts:1",
  ]);
  expect(alarmsOf(await check({ "codex.rs": "ClientRequest::ThreadRollback { id }" }))).toEqual([
    "thread/rollback codex.rs:1",
  ]);
});

test.each([
  [{ "a.py": 'call("file/send")' }, ["FileSendParams.mediaType a.py:1"]],
  [
    { "a.py": 'call("file/send")', "test_a.py": 'call("file/send", media_type="x")' },
    ["FileSendParams.mediaType a.py:1", "FileSendParams.mediaType test_a.py:1"],
  ],
  [{ "a.py": 'call("file/send", media_type="x")' }, []],
  [{ "a.py": 'call("file/send", media_type="x", retry={})' }, ["FileSendParams.retry.maxTries a.py:1"]],
])("a newly required field is met by those who lack it: %j", async (files, expected) => {
  expect(alarmsOf(await check(files))).toEqual(expected);
});

test("a field that only a test reads fails nothing", async () => {
  expect(alarmsOf(await check({ "a_test.go": 'fake("thread/start").GitInfo' }))).toEqual([]);
});

test("the source's line comes before those of tests", async () => {
  const call = 'call("thread/rollback")\n';
  const report = await check({ "a_test.go": call.repeat(4), "__tests__/a.js": call, "src/latest.go": call });
  expect(formatReport(report)).toContain(
    "thread/rollback: request removed, at src/latest.go:1 (thread/rollback), __tests__",
  );
});

test("sources are read as Windows saves them", async () => {
  const text = `\ufeff${ALL}send({ isPinned })`.replaceAll("\n", "\r\n");
  const report = await check({ "a.ps1": Buffer.from(text, "utf16le"), "b.cs": text });
  expect(alarmsOf(report)).toEqual(["ThreadListParams.isPinned a.ps1:2", "ThreadListParams.isPinned b.cs:2"]);
});

test("on an untested Codex, our packages meet what their installed code names, or all if it is not there", async () => {
  const manifest = { "package.json": '{"dependencies":{"@codex-harness/runtime":"*"}}' };
  const installed = (name, code) => ({
    [`node_modules/@codex-harness/${name}/package.json`]: "{}",
    [`node_modules/@codex-harness/${name}/dist/index.js`]: code,
  });
  const met = async (files) => [...new Set(alarmsOf(await check({ ...manifest, ...files })))];
  expect(await met({ ...installed("runtime", ""), ...installed("transport", "") })).toEqual([]);
  expect(await met({ ...installed("runtime", ""), ...installed("transport", "thread.gitInfo") })).toEqual([
    "Thread.gitInfo package.json:1",
  ]);
  expect(await met(installed("runtime", ""))).toContain("ThreadListParams.isPinned package.json:1");
});

test("a file that imports our packages sends only the params that they pass on", async () => {
  const source = [
    'import { connect } from "@codex-harness/runtime";',
    "const chat = { isPinned: true };",
    'await codex.startThread({ params: { input: { type: "clipboard" } } });',
  ];
  const alarms = alarmsOf(await check({ "app.js": source.join("\n") }));
  expect(alarms.filter((alarm) => !alarm.endsWith(":1"))).toEqual(["Source app.js:3"]);
});
