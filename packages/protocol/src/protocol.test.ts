import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { CodexError, loadValidator, methodNames, refusalFor, sandboxMode, sandboxPolicy } from "./index.js";

const generated = new URL("../generated/", import.meta.url);
const issues = async (kind, method, part, value) =>
  (await loadValidator(kind, method, part))(value).map(({ kind, path }) => `${kind} ${path}`);

describe("the method table", () => {
  test("has a validator for both sides of every method", async () => {
    const counts = [];
    for (const kind of ["clientRequest", "serverRequest", "notification"]) {
      counts.push(methodNames(kind).length);
      for (const method of methodNames(kind)) {
        expect(await issues(kind, method, "params", 42), method).not.toEqual([]);
        if (kind !== "notification") expect(await issues(kind, method, "result", 42), method).not.toEqual([]);
      }
    }
    const { definitions } = JSON.parse(readFileSync(new URL("../../../schema/bundle.json", import.meta.url), "utf8"));
    const unions = ["ClientRequest", "ServerRequest", "ServerNotification"];
    expect(counts).toEqual(unions.map((union) => definitions[union].oneOf.length));
  });

  test.each(["nope", "constructor", "__proto__"])("knows no method named %s", async (method) => {
    expect(await loadValidator("clientRequest", method, "params")).toBeUndefined();
  });

  test("needs neither Ajv nor eval at run time", () => {
    for (const name of readdirSync(new URL("validators", generated))) {
      const code = readFileSync(new URL(`validators/${name}`, generated), "utf8");
      expect(code, name).not.toMatch(/\brequire\(|\beval\(|new Function|from "[^.]/);
    }
  });

  test("has types with their descriptions, no numbered copies and no stray index signatures", () => {
    const types = readFileSync(new URL("types.d.ts", generated), "utf8");
    const names = [...types.matchAll(/^export \w+ (\w+)/gm)].map((match) => match[1]);
    expect(new Set(names).size).toBe(names.length);
    expect(names.filter((name) => /\d$/.test(name) && names.includes(name.replace(/\d+$/, "")))).toEqual([]);
    expect(/interface ThreadStartResponse \{.*?\n\}/s.exec(types)[0]).not.toContain("[k: string]");
    expect(types).toContain("* This translation layer make sure");
  });
});

describe("validators", () => {
  const command = { type: "commandExecution", id: "1", command: "ls", commandActions: [], cwd: "/", status: "failed" };
  const completed = (item) =>
    issues("notification", "item/completed", "params", { threadId: "t", turnId: "u", completedAtMs: 0, item });

  test.each([
    [command, []],
    [{ ...command, exitCode: "1" }, ["wrong-type /item/exitCode"]],
    [{ ...command, status: "paused" }, ["unknown-value /item/status"]],
    [{ ...command, colour: "red" }, ["unknown-field /item/colour"]],
    [{ ...command, id: undefined }, ["missing-field /item/id"]],
    [{ type: "hologram" }, ["unknown-variant /item/type"]],
  ])("give one issue for one fault: %#", async (item, expected) => {
    expect(await completed(item)).toEqual(expected);
  });

  test("let params be absent only where the schema does", async () => {
    expect(await issues("clientRequest", "account/logout", "params", undefined)).toEqual([]);
    expect(await issues("clientRequest", "remoteControl/enable", "params", undefined)).toEqual([]);
    expect(await issues("clientRequest", "account/logout", "params", {})).toEqual(["wrong-type "]);
    expect(await issues("clientRequest", "thread/list", "params", undefined)).toEqual(["wrong-type "]);
  });

  test("cut a long list of issues short", async () => {
    const items = Array.from({ length: 50_000 }, () => ({ ...command, colour: "red" }));
    const turn = { id: "u", status: "completed", items };
    expect((await issues("clientRequest", "turn/start", "result", { turn })).length).toBe(64);
  });
});

test.each(methodNames("serverRequest"))("the refusal of %s is valid", async (method) => {
  const reply = refusalFor(method);
  if ("error" in reply) expect(method).toMatch(/refresh|attestation/);
  else expect(await issues("serverRequest", method, "result", reply.result)).toEqual([]);
});

test("one sandbox setting gives the string and the object", async () => {
  const sandbox = { mode: "workspace-write", network: true, writableTemp: false };
  expect(sandboxMode(sandbox)).toBe("workspace-write");
  expect(sandboxPolicy(sandbox)).toMatchObject({ type: "workspaceWrite", networkAccess: true, excludeSlashTmp: true });
  expect(sandboxPolicy("read-only")).toEqual({ type: "readOnly", networkAccess: false });
  expect(sandboxPolicy("danger-full-access")).toEqual({ type: "dangerFullAccess" });
  expect(() => sandboxPolicy("readonly")).toThrow(/"readonly". Use one of read-only/);
});

test("a CodexError is recognised across copies of the package, and survives JSON", async () => {
  const other = await import("./error.js?copy");
  expect(other.CodexError).not.toBe(CodexError);
  expect(new other.CodexError("aborted", "Stop.")).toBeInstanceOf(CodexError);
  expect(new Error("Stop.")).not.toBeInstanceOf(CodexError);
  expect(JSON.parse(JSON.stringify(new CodexError("aborted", "Stop.")))).toMatchObject({ code: "aborted" });
});
