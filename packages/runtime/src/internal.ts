// Shared between the codex-harness packages, which are released together. Not for other programs.
export { requireLogin } from "./client/login.js";
export { listHooks, willRun } from "./reviewer/hook-trust.js";
export { checkSandbox } from "./reviewer/sandbox-check.js";
