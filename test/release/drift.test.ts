// Installs other versions of Codex from npm, into the user's cache.
import { checkDrift } from "@codex-harness/drift";
import { expect, test, vi } from "vitest";
import { cli, folder } from "../support.js";

vi.setConfig({ testTimeout: 900_000 });

async function between(from, codexVersion) {
  const { to: older } = await checkDrift({ codexVersion: from });
  const report = await checkDrift({ from: older.source, codexVersion });
  expect([report.from.version, report.to.version]).toEqual([from, codexVersion]);
  const { changes } = report;
  return {
    lines: changes.map(({ severity, direction, kind, path }) => `${severity} ${direction} ${kind} ${path}`),
    count: (kind, direction) => changes.filter((one) => one.kind === kind && one.direction === direction).length,
    severities: (definition, direction) => [
      ...new Set(
        changes
          .filter((one) => one.path.split(/[.[]/)[0] === definition && (direction ?? one.direction) === one.direction)
          .map((one) => one.severity),
      ),
    ],
  };
}

test("0.145.0 to 0.146.0", async () => {
  const { lines, severities } = await between("0.145.0", "0.146.0");
  expect(lines.filter((line) => /^(breaking|widened)| method-/.test(line)).sort()).toEqual([
    "additive client-sent method-added externalAgentConfig/import/recordHistory",
    "breaking server-sent optional-field-removed AppMetadata.firstPartyType",
    "widened server-sent enum-value-added PlanType",
  ]);
  expect(severities("ConfigBatchWriteParams")).toEqual(["cosmetic"]);
});

test("0.146.0 to 0.160.0", async () => {
  const { lines, count, severities } = await between("0.146.0", "0.160.0");
  const expected = [
    "breaking client-sent method-removed thread/rollback",
    "breaking client-sent optional-field-removed ThreadListParams.isPinned",
    "breaking client-sent optional-field-removed ThreadMetadataUpdateParams.isPinned",
    "breaking server-sent optional-field-removed Thread.isPinned",
    "breaking server-sent optional-field-removed ConfigRequirements.windowsSandboxPrivateDesktop",
    "breaking server-sent became-optional UserInput[type=image].url",
    "widened server-sent union-variant-added ThreadItem",
    "widened server-sent enum-value-added CollabAgentToolCallStatus",
    "widened server-sent enum-value-added CodexErrorInfo",
    "widened server-sent enum-value-added McpAuthStatus",
    "additive server-sent required-field-added ToolRequestUserInputParams.isBlocking",
    "cosmetic client-sent definition-renamed ThreadSearchParams.sortKey",
    "cosmetic server-sent definition-renamed CommandAction[type=read].path",
    "cosmetic client-sent definition-removed ThreadRollbackParams",
    "cosmetic server-sent definition-removed ThreadRollbackResponse",
  ];
  expect(expected.filter((line) => !lines.includes(line))).toEqual([]);
  expect([count("method-added", "client-sent"), count("method-added", "server-sent")]).toEqual([41, 13]);
  expect(severities("UserInput", "client-sent")).toEqual(["additive"]);
  const cosmetic = `ThreadSearchParams CommandAction Personality ThreadResumeParams ThreadForkParams ThreadReadParams
    ReviewStartParams ConfigBatchWriteParams Turn ItemGuardianApprovalReviewStartedNotification
    ItemGuardianApprovalReviewCompletedNotification`;
  for (const name of cosmetic.split(/\s+/)) expect(severities(name), name).toEqual(["cosmetic"]);
});

test("0.160.0 back to 0.146.0", async () => {
  const { lines } = await between("0.160.0", "0.146.0");
  expect(lines).toContain("breaking client-sent became-required ResponseItem[type=function_call_output].call_id");
});

test("0.146.0 to 0.177.3", async () => {
  const { lines, severities } = await between("0.146.0", "0.177.3");
  expect(lines).toContain("breaking client-sent enum-value-removed ReviewDelivery");
  expect(lines).toContain("breaking server-sent method-removed currentTime/read");
  expect(severities("DynamicToolCallResponse")).toEqual(["additive", "cosmetic"]);
});

test("on 0.177.3, a project fails only at the lines that it breaks", async () => {
  const drift = (files) => cli(["drift", "--codex-version", "0.177.3", "--project", folder(files)]);
  const client = 'call("thread/start", nil)\ncall("turn/start", nil)\n';
  expect(await drift({ "main.go": client })).toMatchObject({ code: 0, stdout: expect.stringMatching(/^PASS/) });
  const { code, stdout } = await drift({
    "main.go": `${client}call("thread/list", map[string]any{"isPinned": true})`,
    "start.py": 'Popen(["codex", "-a", "untrusted", "app-server"])',
    "undo.py": 'call("thread/rollback")',
    "test_undo.py": 'call("thread/rollback")\n'.repeat(4),
  });
  expect(code).toBe(1);
  expect(stdout).toMatch(/^FAIL: 3 breaking/);
  expect(stdout).toMatch(/ThreadListParams.isPinned: .*, at main.go:3 /);
  expect(stdout).toMatch(/codex -a: value "untrusted" refused.*, at start.py:1 /);
  expect(stdout).toMatch(/thread\/rollback: request removed, at undo.py:1 /);
});

test.each(["0.160.0", "0.177.3"])("%s passes the live checks", async (version) => {
  const { to, live } = JSON.parse((await cli(["drift", "--codex-version", version, "--live", "--json"])).stdout);
  expect([to.version, live.filter((check) => !check.passed)]).toEqual([version, []]);
});

test("a version that npm lacks exits 2", async () => {
  const { code, stdout } = await cli(["drift", "--codex-version", "0.0.999", "--json"]);
  expect([code, JSON.parse(stdout).error.code]).toEqual([2, "install_failed"]);
});
