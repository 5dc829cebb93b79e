import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { checkDrift, failsOn, formatReport } from "@codex-harness/drift";
import { resolveCodex } from "@codex-harness/transport";
import { expect, test } from "vitest";
import { fake, folder, ROOT, runningWith, uniqueSleep } from "../../../test/support.js";
import { bundle, object, PIN, pinnedCodex, ref, saved, standIn, string, values } from "./bundle.fixture.js";

const BUNDLE = join(ROOT, "schema/bundle.json");
const failures = (report) => report.live.filter((check) => !check.passed);

test("the pinned binary has no drift", async () => {
  const source = await pinnedCodex();
  const report = await checkDrift({ codexPath: source });
  expect(report).toMatchObject({
    from: { version: PIN.version, source: "pin" },
    to: { version: PIN.version, source },
    changes: [],
    notes: [],
  });
  expect(failsOn(report, "cosmetic")).toBe(false);
});

test("the binary that connect would start passes every live check", async () => {
  const report = await checkDrift({ live: true });
  expect([report.to.source, report.live.length, failures(report)]).toEqual([await resolveCodex(), 8, []]);
});

test("a binary with the right schema and the wrong behaviour fails", async () => {
  const server = await fake();
  const codexPath = standIn(
    `[ "$2" = generate-json-schema ] && exec cp "${BUNDLE}" "$OUT"\nexec "${server.codexPath}" "$@"`,
  );
  const report = await checkDrift({ codexPath, live: true });
  expect([report.changes, failsOn(report, "breaking")]).toEqual([[], true]);
  expect(formatReport(report, "text")).toMatch(/live checks failed.*ok +handshake.*FAILED the sandbox/s);
});

test("a bundle is read as Windows saves it, and its version is known by its checksum", async () => {
  const text = `\ufeff${readFileSync(BUNDLE, "utf8").replaceAll("\n", "\r\n")}`;
  const to = folder({ "codex_app_server_protocol.schemas.json": text });
  expect(await checkDrift({ to })).toMatchObject({ to: { kind: "bundle", version: PIN.version }, changes: [] });
});

test.each([
  ["writes no file", "true", "no usable schema"],
  ["writes bad JSON", 'echo "{" > "$OUT"', "not valid JSON"],
  ["writes an empty object", 'echo "{}" > "$OUT"', "no ClientRequest"],
  ["writes null", 'echo null > "$OUT"', "no ClientRequest"],
  ["fails", "echo broken >&2; exit 3", "broken"],
])("a binary that %s is an error", async (_, body, message) => {
  await expect(checkDrift({ codexPath: standIn(body) })).rejects.toMatchObject({
    code: "schema_unavailable",
    message: expect.stringContaining(message),
  });
});

test("unusable bundles and options are errors", async () => {
  const noRequests = { definitions: { ...bundle().definitions, ClientRequest: { oneOf: [] } } };
  const cases = [
    [{ to: saved(noRequests) }, "no requests"],
    [{ to: saved(bundle({ Sent: ref("toString") })) }, "does not define it"],
    [{ to: saved(bundle({ Sent: { enum: "a" } })) }, "not a list"],
    [{ to: "/dev/zero" }, "larger than"],
    [{ from: "/no/such.json" }, "Cannot read"],
    [{ to: "/no/such" }, "not an executable"],
    [{ to: "" }, "is empty"],
    [{ to: BUNDLE, codexPath: "codex" }, "only one"],
    [{ to: BUNDLE, live: true }, "needs a binary"],
    [{ to: BUNDLE, methods: ["turn/strat"] }, "turn/strat"],
    [{ timeoutMs: 0 }, "above 0"],
  ];
  for (const [options, message] of cases) await expect(checkDrift(options)).rejects.toThrow(message);
});

test("a binary that hangs times out", async () => {
  await expect(checkDrift({ codexPath: standIn(uniqueSleep()), timeoutMs: 200 })).rejects.toThrow("did not finish");
});

test("an abort ends the binary and its children, and removes its home", async () => {
  const [sleep, record, stop] = [uniqueSleep(), join(folder(), "home"), new AbortController()];
  const codexPath = standIn(`echo "$CODEX_HOME" > "${record}"; trap "" TERM; ${sleep} & ${sleep}`);
  const ended = checkDrift({ codexPath, signal: stop.signal }).catch((error) => error.code);
  await expect.poll(() => runningWith(sleep).length).toBe(2);
  stop.abort();
  expect(await ended).toBe("aborted");
  await expect.poll(() => runningWith(sleep)).toEqual([]);
  expect(existsSync(readFileSync(record, "utf8").trim())).toBe(false);
});

test("text from a schema drives neither a terminal nor Markdown", async () => {
  const hostile = "\x1b[2J\n# @all `\r` <img>";
  const from = saved(bundle({ Read: values("a") }));
  const to = saved(
    bundle({ Read: values("a", "`\x9b<img>"), Told: object({ a: string }) }, { serverRequests: { [hostile]: "Told" } }),
  );
  const report = await checkDrift({ from, to });
  expect(formatReport(report, "text")).toContain("\\u001b[2J # @all `` <img>: request added");
  const markdown = formatReport(report, "markdown");
  expect(markdown).toContain("``` \\u001b[2J # @all `` <img> ```");
  expect(markdown).toContain('`` value "`\\u009b<img>" added ``');
});
