// Shared between the codex-harness packages, which are released together. Not for other programs.

export { mergeConfig, nestConfig } from "@codex-harness/internal";
export { CONNECT_OPTIONS } from "./client/connect.js";
export { diskOf, isReview, removeScratch } from "./client/internals.js";
export { requireLogin, requireValidConfig } from "./client/login.js";
export type { Disk } from "./confinement/disk.js";
export { TENANT, type Tenant, type WithTenant } from "./confinement/options.js";
export { ACTOR, type Actor, type RunnableCall } from "./guards/duty.js";
export { GUARD_OPTIONS, THREAD_HOOKS } from "./guards/hooks.js";
export { relayedEvents } from "./guards/relayed.js";
export { relayOutOfReach } from "./guards/support.js";
export { toUserInput } from "./input/input.js";
export { listHooks, willRun } from "./link/hooks.js";
export { catalogEntry, catalogLacks } from "./link/models.js";
export { paged } from "./link/pages.js";

export { checkSandbox } from "./reviewer/sandbox-check.js";
export { linesFrom, rolloutsIn, withSources } from "./rollout/files.js";
export type { History, ModelCall } from "./rollout/history.js";
export { rolloutLines } from "./rollout/lines.js";
export { checkSandboxOption, detailOf, isWithin, limitsReads, realPath } from "./sandbox/resolve.js";
export { type Checker, checkerFor } from "./schema/check.js";
export { descendantsOf, isArchived } from "./thread/descendants.js";
export { openingParams } from "./thread/options.js";
export { internalsOf } from "./thread/thread.js";
export { threadWithout } from "./thread/undo.js";
export { failedCall, forModel, runTool, type ToolCallResponse, textOfResult, UNKNOWN_RESULT } from "./tools/call.js";
export { plainName, type Registered, scriptName, Toolbox, type ToolForm } from "./tools/toolbox.js";
export { Tracing } from "./tracing/tracing.js";
export { AnswerPicker } from "./turn/answers.js";
export { newClientId } from "./turn/client-id.js";
export { asCodexError } from "./turn/failure.js";
export { isAnswer, isAside } from "./turn/record.js";
export { addUsage, NO_USAGE } from "./turn/usage.js";
