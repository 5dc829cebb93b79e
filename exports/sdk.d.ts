export * from "@codex-harness/sdk";
