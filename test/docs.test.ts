import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { callTool } from "@codex-harness/testing";
import { expect, onTestFinished, test } from "vitest";
import { PUBLISHED } from "./packed.js";
import { home, ROOT, start, writeFiles } from "./support.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const PAGES = [
  "README.md",
  "CHANGELOG.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`),
  ...PUBLISHED.map(({ location }) => `${location}/README.md`),
];

// What a snippet may take from the text around it.
const GIVEN = `
declare const codex: import("@codex-harness/runtime").Codex;
declare const bridge: import("@codex-harness/bridge").Bridge;
declare const supervisor: import("@codex-harness/supervision").Supervisor;
declare const threadId: string;
declare function save(value: unknown): Promise<void>;
`;

test("every snippet compiles", async () => {
  // Inside the checkout, so that the packages resolve.
  mkdirSync(join(ROOT, "node_modules/.cache"), { recursive: true });
  const project = mkdtempSync(join(ROOT, "node_modules/.cache/snippets-"));
  onTestFinished(() => rmSync(project, { recursive: true }));
  const snippets = PAGES.flatMap((page) =>
    [...read(page).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code], at) => [
      `${page.replaceAll("/", "-")}-${at + 1}.mts`,
      code,
    ]),
  );
  const tsconfig = {
    extends: join(ROOT, "tsconfig.base.json"),
    compilerOptions: { noEmit: true, rootDir: ".", declaration: false },
    include: ["*"],
    exclude: [],
  };
  writeFiles(project, {
    ...Object.fromEntries(snippets),
    "given.d.ts": GIVEN,
    "tsconfig.json": JSON.stringify(tsconfig),
  });
  mkdirSync(join(project, "node_modules"));
  symlinkSync(ROOT, join(project, "node_modules/codex-harness"));
  expect(snippets.length).toBeGreaterThan(20);
  expect(await start(join(ROOT, "node_modules/.bin/tsc"), ["-p", project]).done).toMatchObject({ code: 0, stdout: "" });
});

// A package's README is read on its own, by someone who installs that package.
test("the manual imports codex-harness/NAME, which is what the README installs", () => {
  const manual = PAGES.filter((page) => page === "README.md" || page.startsWith("docs/"));
  const withOwnNames = manual.filter((page) => /(from "|import\("|`)@codex-harness\//.test(read(page)));
  expect(withOwnNames).toEqual(["docs/installing.md"]);
});

test.each(PAGES)("every link in %s leads somewhere", (page) => {
  const anchorsOf = (text) =>
    [...text.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...read(page).matchAll(/]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(read(target)).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the page on errors has every code, and the README every page", () => {
  const codes = [...read("packages/protocol/src/error.ts").matchAll(/\| "(\w+)"/g)].map(([, code]) => code);
  expect(codes.filter((code) => !read("docs/errors.md").includes(`\`${code}\``))).toEqual([]);
  expect(PAGES.filter((page) => page.startsWith("docs/") && !read("README.md").includes(`(${page})`))).toEqual([]);
});

test.each([
  ["`connect`", "packages/runtime/src/client/connect.ts", "packages/transport/src/process/server.ts"],
  ["`connect`", "packages/transport/src/rpc/connection.ts", "packages/transport/src/socket/attach.ts"],
  ["Threads and turns", "packages/runtime/src/thread/options.ts"],
  ["`createBridge`", "packages/bridge/src/api/options.ts"],
])("the table of %s has every option in %s", (title, ...sources) => {
  const table = read("docs/options.md")
    .split("\n## ")
    .find((section) => section.startsWith(title));
  const listed = table.match(/^\| [^|]+/gm).join();
  const shapes = sources.flatMap((source) => read(source).match(/: Shape<\w+> = \{.*?\};/gs)).join();
  const names = shapes.match(/\w+(?=: ")/g);
  expect(names.filter((name) => !new RegExp(`\`${name}[\`.]`).test(listed))).toEqual([]);
});

const EXAMPLES = {
  "stream.ts": [["Hello"], { code: 0, stdout: "Hello\ncompleted, 110 tokens\n" }],
  "ci-reviewer.ts": [
    ['{"problems":[{"file":"a","problem":"b"}]}', '{"problems":[]}'],
    { code: 1, stdout: expect.stringMatching(/"problem":"b".*220 tokens/s) },
  ],
  "bot.ts": [
    [callTool("host.roll", { sides: 6 }), ({ toolOutput }) => toolOutput],
    { code: 0, stdout: expect.stringMatching(/^[1-6]\n$/) },
  ],
};

// An example that needs more than a script has a test file of its own name.
const hasOwnTest = (name) => existsSync(join(ROOT, "test", name.replace(/ts$/, "test.ts")));

test.each(readdirSync(join(ROOT, "examples")).filter((name) => name.endsWith(".ts") && !hasOwnTest(name)))(
  "the example %s runs",
  async (name) => {
    const [script, expected] = EXAMPLES[name];
    const { codexHome, cwd } = await home(script);
    const program = join(ROOT, "examples/dist", name.replace(/ts$/, "js"));
    expect(
      await start(process.execPath, [program, "Hi"], { cwd, env: { CODEX_HOME: codexHome, OPENAI_API_KEY: "" } }).done,
    ).toMatchObject({ ...expected, stderr: "" });
  },
);
