import { postgresStore } from "@codex-harness/postgres";
import type { Open } from "./client.js";
import { openOn } from "./durable.js";

export const open: Open = openOn(({ databaseUrl }) => postgresStore({ connectionString: databaseUrl }));
