// Windows is simulated here: these tests show what would be asked of it, not what it answers.
import { expect, onTestFinished, test } from "vitest";
import { checkSandbox } from "./reviewer/sandbox-check.js";
import { TerminalSession } from "./terminal/session.js";

function pretendWindows() {
  const real = Object.getOwnPropertyDescriptor(process, "platform");
  Object.defineProperty(process, "platform", { value: "win32" });
  onTestFinished(() => Object.defineProperty(process, "platform", real));
}

test("the sandbox check uses PowerShell", async () => {
  pretendWindows();
  let command;
  const request = async (_, params) => {
    command = params.command;
    return { stdout: "ran", stderr: "" };
  };
  await checkSandbox({ request }, ".");
  expect(command.join(" ")).toMatch(/v1\.0.powershell\.exe .*Set-Content -LiteralPath '.*written'/);
});

test("the terminal is ended without a signal", async () => {
  pretendWindows();
  let exit;
  const pty = {
    onData() {},
    onExit(listener) {
      exit = listener;
    },
    kill(signal) {
      if (signal) throw new Error("Signals not supported on windows.");
      exit({ exitCode: 1 });
    },
  };
  const descendants = { record() {}, end() {} };
  const session = new TerminalSession(pty, {
    descendants,
    cleanUp() {},
    log: { redact: String },
    closeGraceMs: 1000,
  });
  await session.close();
  expect((await session.closed).code).toBe("connection_closed");
});
