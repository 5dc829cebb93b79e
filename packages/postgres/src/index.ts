export type { PostgresOptions, Queryable } from "./database.js";
export { postgresStore } from "./store.js";
