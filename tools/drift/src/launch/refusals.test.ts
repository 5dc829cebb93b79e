import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { checkDrift, failsOn, formatReport } from "@codex-harness/drift";
import { resolveCodex } from "@codex-harness/transport";
import { expect, test } from "vitest";
import { folder, ROOT } from "../../../../test/support.js";

// Each is refused by every Codex that the tests run on.
const REFUSED = {
  "list.py": ['Popen(["codex", "-a", "on-failure", "app-server"])', "codex -a on-failure:1"],
  "spread.ts": [
    'spawn(binary, [\n  "-s",\n  mode,\n  "--oss",\n  "app-server",\n  "--port",\n  "0",\n], { stdio: "pipe" });',
    "codex app-server --port:6",
  ],
  "call.go": ['exec.Command(codexPath, "exec", "--sandbox=none", prompt)', "codex exec --sandbox none:1"],
  "chain.rs": [
    'Command::new(bin)\n    .arg("app-server")\n    .arg("--listen")\n    .arg("tcp://x")\n    .spawn()',
    "codex app-server --listen tcp://x:4",
  ],
  "grown.go": [
    'args := []string{"app-server"}\nif quiet {\n\targs = append(args, "--quiet")\n}',
    "codex app-server --quiet:3",
  ],
  "before.js": [
    'const args = [];\nif (x) args.push("--full-speed");\nargs.push("app-server");',
    "codex --full-speed:2",
  ],
  "run.sh": ['exec codex -c a="b c" \\\n  app-server --ws-auth none > log', "codex app-server --ws-auth none:2"],
  "config.toml": ['command = "codex proto"', "codex proto:1"],
  "nested.js": ['run("codex", ["app-server", "generate-go", "--out", folder])', "codex app-server generate-go:1"],
  "exec.py": ['args = [\n"exec",\n"--json"]\nargs.append("--fast")\nrun(self.codex, *args)', "codex exec --fast:4"],
  "compose.yml": ["command:\n  - codex\n  - app-server\n  - --daemonize", "codex app-server --daemonize:4"],
};
const ACCEPTED = {
  "good.py": 'run(["codex", "--yolo", "-a", "never", "-c", "token=hunter2", "app-server", "--listen", f"ws://{host}"])',
  "prose.py": `fail("codex app-server closed stdout")\nhelp = "Such as 'codex app-server --old'"\n# codex --gone app-server`,
  "names.json": '{"keywords": ["codex", "app-server", "openai"], "agents": ["codex", "claude"]}',
  "wrapped.js":
    'spawn("docker", ["run", "--rm", "image", "codex", "app-server"]);\nspawn("npx", ["-y", "@openai/codex", "app-server"]);',
  "own.js": 'const args = ["codex", "--resume", id];\nconst inside = ["exec", "-t", box];\nspawn("docker", inside);',
  Makefile: "\tpytest --cov=codex --cov-report=xml",
  "chosen.js": 'run([codexPath, "app-server", kind, "--out", folder])',
  "flavor.js": 'ownCommand(["hook", "--flavor", "codex", "--port", port])',
  "lib.rs": '#[cfg(test)]\nmod tests {\n    let args = ["app-server", "--fake"];\n}',
  "inner.sh": "codex sandbox touch made --recursive\ncodex exec hello --json | jq --raw-output .",
  "fake.test.js": 'spawn("codex", ["app-server", "--fake"])',
};

test("the binary is asked about each command line, for nothing but help and in a home of its own", async () => {
  const log = join(folder(), "log");
  const script = `#!/bin/sh\necho "$HOME $*" >> "${log}"\nexec "${await resolveCodex()}" "$@"\n`;
  const codexPath = join(folder({ codex: script }), "codex");
  const sources = Object.entries(REFUSED).map(([file, [text]]) => [file, text]);
  const project = folder({ ...Object.fromEntries(sources), ...ACCEPTED });
  const report = await checkDrift({ codexPath, project });

  const found = report.changes
    .filter(({ standing }) => standing === "counts")
    .flatMap(({ path, subject, uses }) =>
      uses.map(({ file, line }) => `${file} ${[path, subject].join(" ").trim()}:${line}`),
    );
  expect(found.sort()).toEqual(
    Object.entries(REFUSED)
      .map(([file, [, alarm]]) => `${file} ${alarm}`)
      .sort(),
  );
  expect(formatReport(report)).toMatch(
    /^FAIL.*codex -a: value "on-failure" refused \(it takes .*never\), at list.py:1/s,
  );

  const asked = readFileSync(log, "utf8")
    .trim()
    .split("\n")
    .filter((line) => !/ --version$| generate-json-schema --experimental /.test(line));
  expect(asked.filter((line) => !/^\S+ (help( [a-z-]+)+|([a-z-]+ )*-\S+=\S+ --help)$/.test(line))).toEqual([]);
  expect(asked.filter((line) => line.startsWith(`${homedir()} `) || /hunter2|touch/.test(line))).toEqual([]);
});

test("a baseline accepts a refusal, and a bundle cannot be asked", async () => {
  const project = folder({ "a.sh": "codex app-server --port 0" });
  const baseline = join(project, "drift.json");
  await checkDrift({ project, baseline, updateBaseline: true });
  expect(JSON.parse(readFileSync(baseline, "utf8")).accepted).toMatchObject([
    { kind: "flag-refused", path: "codex app-server --port" },
  ]);
  expect(failsOn(await checkDrift({ project, baseline }))).toBe(false);
  const { notes } = await checkDrift({ project, to: join(ROOT, "schema/bundle.json") });
  expect(notes).toContainEqual(expect.stringContaining("needs a binary"));
});
