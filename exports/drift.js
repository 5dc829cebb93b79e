export * from "@codex-harness/drift";
