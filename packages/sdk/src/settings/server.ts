import { checkKinds, type Shape, withPathsFrom } from "@codex-harness/internal";
import type { ConnectOptions } from "@codex-harness/runtime";
import type { CodexOptions } from "../api/options.js";
import { serverConfig } from "./config.js";
import { withoutNulls } from "./nulls.js";

const CODEX_OPTIONS: Shape<CodexOptions> = {
  codexPathOverride: "string",
  baseUrl: "string",
  apiKey: "string",
  config: "object",
  configOverrides: "array",
  env: "object",
};

/** How to start the server for these options, in the host's environment as it is now. Relative settings start from `cwd`. */
export async function serverOptions(options: CodexOptions, cwd: string): Promise<ConnectOptions> {
  checkKinds(withoutNulls(options), CODEX_OPTIONS);
  const env = { ...(options.env ?? process.env) };
  // The API and its usage reports know a program by this name, which a change of import must not alter.
  env.CODEX_INTERNAL_ORIGINATOR_OVERRIDE ||= "codex_sdk_ts";
  if (options.apiKey) env.CODEX_API_KEY = options.apiKey;
  const removed = Object.fromEntries(Object.keys(process.env).map((name) => [name, undefined]));
  return {
    codexPath: options.codexPathOverride || process.env.CODEX_PATH,
    apiKey: env.CODEX_API_KEY,
    env: { ...removed, ...env },
    config: withPathsFrom(cwd, await serverConfig(withoutNulls(options))),
    // No event of the SDK's is made from these.
    optOut: [
      "item/agentMessage/delta",
      "item/reasoning/summaryTextDelta",
      "item/reasoning/textDelta",
      "item/commandExecution/outputDelta",
    ],
  };
}
