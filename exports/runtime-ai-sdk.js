export * from "@codex-harness/runtime/ai-sdk";
