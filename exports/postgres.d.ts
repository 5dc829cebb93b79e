export * from "@codex-harness/postgres";
