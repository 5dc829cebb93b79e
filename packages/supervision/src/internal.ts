// Shared between the codex-harness packages, which are released together. Not for other programs.
export { readThread } from "./catalog.js";
export { oneServer, Supervisor, withServer } from "./supervisor.js";
