export * from "@codex-harness/runtime/pty";
