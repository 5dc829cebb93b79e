export * from "@codex-harness/testing";
