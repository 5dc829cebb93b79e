export * from "@codex-harness/transport";
