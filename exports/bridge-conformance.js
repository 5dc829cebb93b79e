export * from "@codex-harness/bridge/conformance";
