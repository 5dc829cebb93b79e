export * from "@codex-harness/bridge";
