import { mkdirSync } from "node:fs";
import { text } from "node:stream/consumers";
import { ownHome } from "@codex-harness/bridge/internal";
import { unlessAborted } from "@codex-harness/internal";
import type { Account } from "@codex-harness/protocol";
import { type Codex, CodexError, type ConnectOptions, connect } from "@codex-harness/runtime";
import { Option } from "commander";
import { type CommonFlags, command, connectOptions, type Subcommand } from "../command.js";
import { print, printJson, progress } from "../terminal/output.js";

export interface LoginFlags extends CommonFlags {
  bridge?: boolean;
  device?: boolean;
  withApiKey?: boolean;
}

export const bridgeOption = (): Option =>
  new Option("--bridge", "use the Codex home that a bridge has by default").conflicts("codexHome");
export const deviceOption = (): Option => new Option("--device", "log in with a code, for a machine with no browser");
export const apiKeyOption = (): Option =>
  new Option("--with-api-key", "log in with the API key on standard input").conflicts("device");

export const loginCommand: Subcommand = (signal) =>
  command("login", "log a Codex home in, by default in a browser")
    .addOption(bridgeOption())
    .addOption(deviceOption())
    .addOption(apiKeyOption())
    .action(async (flags: LoginFlags) => {
      const { codexHome, account } = await logIn(flags, signal);
      const who = account?.type === "chatgpt" && account.email ? ` as ${account.email}` : "";
      if (flags.json) printJson({ codexHome, account });
      else print(`${codexHome} is logged in${who}.\n`);
    });

export const logoutCommand: Subcommand = (signal) =>
  command("logout", "remove a Codex home's login")
    .addOption(bridgeOption())
    .action(async (flags: LoginFlags) => {
      await using codex = await connectToHome(flags, signal);
      await codex.logout({ signal });
      if (flags.json) printJson({ codexHome: codex.codexHome, account: null });
      else print(`${codex.codexHome} is logged out.\n`);
    });

export function homeOf(flags: LoginFlags, signal: AbortSignal): ConnectOptions {
  return connectOptions(flags.bridge ? { ...flags, codexHome: ownHome() } : flags, signal);
}

export async function logIn(flags: LoginFlags, signal: AbortSignal): Promise<{ codexHome: string; account?: Account }> {
  const apiKey = flags.withApiKey ? await readKey(signal) : undefined;
  if (flags.codexHome) mkdirSync(flags.codexHome, { recursive: true, mode: 0o700 });
  await using codex = await connectToHome(flags, signal);
  const type = flags.device ? "chatgptDeviceCode" : "chatgpt";
  const login = await codex.login(apiKey === undefined ? { type } : { type: "apiKey", apiKey }, { signal });
  if (login.type === "chatgpt") progress(`Open this address in a browser:\n${login.authUrl}`, { always: true });
  if (login.type === "chatgptDeviceCode")
    progress(`Open ${login.verificationUrl} and enter the code ${login.userCode}`, { always: true });
  return { codexHome: codex.codexHome, account: await login.completed };
}

/** With the variable set, the server would keep its login in memory. */
function connectToHome(flags: LoginFlags, signal: AbortSignal): Promise<Codex> {
  return connect({ ...homeOf(flags, signal), env: { CODEX_API_KEY: undefined } });
}

function readKey(signal: AbortSignal): Promise<string> {
  // A terminal would show the key as it is typed.
  if (process.stdin.isTTY) {
    const example = "printenv OPENAI_API_KEY | codex-harness login --with-api-key";
    throw new CodexError("invalid_option", `Give the key on standard input, as in: ${example}`);
  }
  return unlessAborted("Reading the key", signal, text(process.stdin));
}
