// Shared between the codex-harness packages, which are released together. Not for other programs.

export { CONNECT_OPTIONS } from "./client/connect.js";
export { requireLogin, requireValidConfig } from "./client/login.js";
export { toUserInput } from "./input/input.js";
export { catalogEntry } from "./link/models.js";
export { paged } from "./link/pages.js";
export { listHooks, willRun } from "./reviewer/hook-trust.js";
export { checkSandbox } from "./reviewer/sandbox-check.js";
export { checkSandboxOption, detailOf, isWithin, limitsReads, realPath } from "./sandbox/resolve.js";
export { type Checker, checkerFor } from "./schema/check.js";
export { mergeConfig, nestConfig } from "./thread/config.js";
export { descendantsOf, isArchived } from "./thread/descendants.js";
export { openingParams } from "./thread/options.js";
export { internalsOf } from "./thread/thread.js";
export { failedCall, forModel, runTool, type ToolCallResponse } from "./tools/call.js";
export { type Registered, Toolbox } from "./tools/toolbox.js";
export { Tracing } from "./tracing/tracing.js";
export { newClientId } from "./turn/client-id.js";
export { asCodexError } from "./turn/failure.js";
export { isAnswer, isAside } from "./turn/record.js";
export { NO_USAGE } from "./turn/usage.js";
