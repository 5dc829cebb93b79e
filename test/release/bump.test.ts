import { MINIMUM_VERSION, PINNED_VERSION } from "@codex-harness/protocol";
import { expect, test } from "vitest";
import { CLEAN_ENV, exec, npm } from "../packed.js";
import { start, writeFiles } from "../support.js";
import { readIn, scratchClone } from "./clone.js";

const RESPONSES_OF_0_160 = {
  "rollout/compress": "RolloutCompressResponse",
  "account/gatewayOAuth/read": "GatewayOAuthReadResponse",
  "account/gatewayOAuth/login": "GatewayOAuthLoginResponse",
  "account/gatewayOAuth/cancel": "GatewayOAuthCancelResponse",
};
const RESPONSES_OF_0_177 = {
  "rollout/compress": "RolloutCompressResponse",
  "account/gatewayOAuth/cancel": "GatewayOAuthCancelResponse",
  "modelProvider/default/set": "ConfigWriteResponse",
  "accountSession/list": "AccountSessionsResponse",
  "account/securitySetup/read": "GetAccountSecuritySetupResponse",
};
const WHOLE_SUITE_MS = 1_800_000;

const npmIn = (cwd, ...args) => start("npm", args, { cwd, env: { ...CLEAN_ENV, NO_COLOR: "1" } }).done;

async function expectToPass(clone, ...args) {
  const { code, stdout, stderr } = await npmIn(clone, ...args);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Bumps as the docs say: the first try stops and changes nothing, and the second has the types that it offered. */
async function bumpWithOffers(clone, version, expected) {
  const { code, stderr } = await npmIn(clone, "run", "bump", "--", version);
  const offers = stderr.slice(stderr.indexOf("No response type is known")).matchAll(/^ {2}(\S+): (\w+)/gm);
  const likeliest = Object.fromEntries([...offers].map(([, method, type]) => [method, type]));
  const changed = exec(clone, "git", ["status", "--porcelain"]);
  expect({ code, likeliest, changed }, stderr).toEqual({ code: 1, likeliest: expected, changed: "" });

  const responses = { ...JSON.parse(readIn(clone, "schema/responses.json")), ...likeliest };
  writeFiles(clone, { "schema/responses.json": `${JSON.stringify(responses, null, 2)}\n` });
  npm(clone, "run", "bump", "--", version);
}

async function expectMoved(clone, version, level) {
  expect(JSON.parse(readIn(clone, "schema/pin.json")).version).toBe(version);
  expect(JSON.parse(readIn(clone, "package.json")).dependencies["@openai/codex"]).toBe(version);
  expect(readIn(clone, `.changeset/codex-${version.replaceAll(".", "-")}.md`)).toMatch(level);
  const installLines = exec(clone, "git", ["grep", "@openai/codex@[0-9]", "--", "*.md", "*.yml", ":!*CHANGELOG.md"]);
  expect(installLines).toContain(`@openai/codex@${version}`);
  expect(installLines).not.toContain(`@openai/codex@${PINNED_VERSION}`);
  await expectToPass(clone, "run", "typecheck");
  await expectToPass(clone, "run", "lint");
  expect(npm(clone, "start")).toContain(`Codex ${version},`);
}

test("a bump to 0.146.1 needs nothing more", async () => {
  const clone = scratchClone();
  npm(clone, "run", "bump", "--", "0.146.1");
  await expectMoved(clone, "0.146.1", /protocol": (patch|minor)/);
  await expectToPass(clone, "test", "--", "packages/protocol", "tools/codegen");
});

test("a bump to 0.160.0 offers the types that it cannot match, and is major once they are added", async () => {
  const clone = scratchClone();
  await bumpWithOffers(clone, "0.160.0", RESPONSES_OF_0_160);
  await expectMoved(clone, "0.160.0", /protocol": major.*thread\/rollback/s);
  await expectToPass(clone, "test", "--", "packages/protocol", "tools/codegen");
});

test("a bump to 0.177.3 passes with no edit to the source", { timeout: WHOLE_SUITE_MS }, async () => {
  const clone = scratchClone();
  await bumpWithOffers(clone, "0.177.3", RESPONSES_OF_0_177);
  await expectMoved(clone, "0.177.3", /protocol": major.*currentTime\/read/s);
  await expectToPass(clone, "test");

  const onOldest = ["run", "test:codex", "--", MINIMUM_VERSION, "server-requests", "--reporter=verbose"];
  const { code, stderr } = await npmIn(clone, ...onOldest);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain(`Codex ${MINIMUM_VERSION} asks the host for the time`);
});
