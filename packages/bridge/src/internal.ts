// Shared with the codex-harness packages that stand on the bridge, which are released together. Not for other programs.
export type { Claim, Commit, Limits, Member, MemberListener, NewCommand, Store, Wanted } from "./api/store.js";
export { type Inspection, inspect, type ShownMessage } from "./inspect.js";
export { listed } from "./operating.js";
export { hasOldFiles } from "./store/legacy/files.js";
export { oldHostIsAlive } from "./store/legacy/owner.js";
export { migrateTables, OLD_HOST_IS_ALIVE, OLD_TABLE, SET_OLD_TABLES_ASIDE } from "./store/legacy/tables.js";
export { ownHome } from "./store/own-home.js";
export { adoptInto, exportFrom } from "./store/sql/moving.js";
export { inboxOf, readsOf } from "./store/sql/reads.js";
export { CLEARED, type CommitColumns, commandColumns, commitColumns, fromJson, toInteger } from "./store/sql/rows.js";
export { FORMAT, keyOf, PRUNE_EVERY_MS, prune, refuseNewer, type Sql, tablesWith } from "./store/sql/tables.js";
export { Waiters } from "./store/sql/waiters.js";
