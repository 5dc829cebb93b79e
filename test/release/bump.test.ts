import { expect, test } from "vitest";
import { exec, npm } from "../packed.js";
import { writeFiles } from "../support.js";
import { readIn, scratchClone } from "./clone.js";

const RESPONSES_OF_0_160 = {
  "rollout/compress": "RolloutCompressResponse",
  "account/gatewayOAuth/read": "GatewayOAuthReadResponse",
  "account/gatewayOAuth/login": "GatewayOAuthLoginResponse",
  "account/gatewayOAuth/cancel": "GatewayOAuthCancelResponse",
};

function expectMoved(clone, version, level) {
  expect(JSON.parse(readIn(clone, "schema/pin.json")).version).toBe(version);
  expect(JSON.parse(readIn(clone, "package.json")).dependencies["@openai/codex"]).toBe(version);
  expect(readIn(clone, `.changeset/codex-${version.replaceAll(".", "-")}.md`)).toMatch(level);
  npm(clone, "run", "typecheck");
  npm(clone, "run", "lint");
  npm(clone, "test", "--", "packages/protocol", "tools/codegen");
  expect(npm(clone, "start")).toContain(`Codex ${version},`);
}

test("a bump to 0.146.1 needs nothing more", () => {
  const clone = scratchClone();
  npm(clone, "run", "bump", "--", "0.146.1");
  expectMoved(clone, "0.146.1", /protocol": (patch|minor)/);
});

test("a bump to 0.160.0 names the methods that it cannot match, and is major once they are added", () => {
  const clone = scratchClone();
  const unmatched = new RegExp(`No response type is known for ${Object.keys(RESPONSES_OF_0_160).join(", ")}\\.`);
  expect(() => npm(clone, "run", "bump", "--", "0.160.0")).toThrow(unmatched);
  expect(exec(clone, "git", ["status", "--porcelain"])).toBe("");

  const responses = { ...JSON.parse(readIn(clone, "schema/responses.json")), ...RESPONSES_OF_0_160 };
  writeFiles(clone, { "schema/responses.json": `${JSON.stringify(responses, null, 2)}\n` });
  npm(clone, "run", "bump", "--", "0.160.0");
  expectMoved(clone, "0.160.0", /protocol": major.*thread\/rollback/s);
});
