export * from "@codex-harness/runtime";
