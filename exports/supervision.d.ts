export * from "@codex-harness/supervision";
