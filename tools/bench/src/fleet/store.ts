import { fileStore, type Store } from "@codex-harness/bridge";
import { type PostgresOptions, postgresStore } from "@codex-harness/postgres";

/** A directory, or a database. */
export type StorePlace = string | PostgresOptions;

export const storeAt = (place: StorePlace): Store =>
  typeof place === "string" ? fileStore(place) : postgresStore(place);
