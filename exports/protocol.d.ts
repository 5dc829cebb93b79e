export * from "@codex-harness/protocol";
