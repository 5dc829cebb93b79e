// Shared with the codex-harness packages that stand on the bridge, which are released together. Not for other programs.
export {
  type Lease,
  type LedgerHost,
  type PostedCommand,
  type Posting,
  type RolloutPart,
  type Rollouts,
  SHARED_LEDGER,
  type SharedLedger,
  type SharedStore,
} from "./api/shared-ledger.js";
