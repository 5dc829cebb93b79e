// Runs one program through the official SDK and through ours, each in a home of its own.
import { execFileSync, spawnSync } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { dirname } from "node:path";
import * as ours from "@codex-harness/sdk";
import { resolveCodex } from "@codex-harness/transport";
import * as official from "codex-sdk-newest";
import { expect, onTestFinished } from "vitest";
import { collect, home } from "../../../test/support.js";

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

// The official SDK does not listen for errors on its child's input. A child that exits before it has read its prompt
// would raise an uncaught EPIPE, though the SDK reports that exit as well.
subscribe("child_process", ({ process: child }) => {
  // The stream exists once `spawn` has returned. This tick is queued ahead of any that reports a failed write.
  process.nextTick(() => child.stdin?.on("error", () => {}));
});

/** The app-servers that this process has started. */
export const serverPids = () =>
  spawnSync("pgrep", ["-P", String(process.pid), "-f", "app-server"], { encoding: "utf8" })
    .stdout.split("\n")
    .filter(Boolean)
    .map(Number);

/** Has the servers retired as at the end of a script, so that none writes to a home that is being removed. */
async function retireServers() {
  await expect
    .poll(() => {
      process.emit("beforeExit", 0);
      return serverPids();
    })
    .toEqual([]);
}

/** A scripted home whose folder is a git repository, and shortcuts that use it. */
export async function setUp(script, homeOptions, sdk = ours) {
  const made = await home(script, homeOptions);
  onTestFinished(retireServers);
  execFileSync("git", ["init", "--quiet", made.cwd], { stdio: "pipe" });
  const env = { PATH: process.env.PATH, HOME: dirname(made.cwd), CODEX_HOME: made.codexHome };
  const options = { codexPathOverride: await resolveCodex(), env };
  const codex = (more = {}) => new sdk.Codex({ ...options, ...more });
  return {
    ...made,
    options,
    codex,
    start: (more, ofCodex) => codex(ofCodex).startThread({ workingDirectory: made.cwd, ...more }),
    resume: (id, more, ofCodex) => codex(ofCodex).resumeThread(id, { workingDirectory: made.cwd, ...more }),
  };
}

export const eventsOf = async (thread, ...turn) => collect((await thread.runStreamed(...turn)).events);

export const errorOf = (promise) =>
  promise.then(
    () => expect.unreachable("It did not throw"),
    (error) => error,
  );

async function observe(sdk, script, program, homeOptions) {
  // Goals are a known difference, which would show in every request's tools.
  const config = { features: { goals: false }, ...homeOptions?.config };
  const world = await setUp(script, { ...homeOptions, config }, sdk);
  const result = await program(world);
  const requests = world.model.requests.map(({ body: { client_metadata, ...body }, headers }) => ({
    ...body,
    input: body.input.map(({ id, internal_chat_message_metadata_passthrough, ...item }) => item),
    originator: headers.originator,
    authorization: headers.authorization,
  }));
  // What differs between any two runs.
  const text = JSON.stringify({ result, requests })
    .replaceAll(dirname(world.cwd), "ROOT")
    .replaceAll(new URL(world.model.url).host, "MODEL")
    // A known difference.
    .replaceAll("approval request failed", "rejected by user")
    .replace(UUID, "UUID")
    .replace(/Chunk ID: \w+|(session ID|running) \d+|Wall time:? [\d.]+|codex-arg0\w+/g, "VARIES");
  return JSON.parse(text);
}

/** Asserts that the program's result and the model's requests are the same, and gives them. */
export async function compare(script, program, homeOptions) {
  const [expected, actual] = await Promise.all(
    [official, ours].map((sdk) => observe(sdk, script, program, homeOptions)),
  );
  expect.soft(actual.result).toEqual(expected.result);
  expect(actual.requests).toEqual(expected.requests);
  return actual;
}
