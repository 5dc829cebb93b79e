export * from "@codex-harness/generator";
