export type { AcceptedChange } from "./baseline/file.js";
export { checkDrift, type DriftOptions } from "./check.js";
export type { Change, Use } from "./diff/changes.js";
export type { ChangeKind, Direction, Severity } from "./diff/rules.js";
export type { LiveCheck } from "./live/run.js";
export { type FormatOptions, formatReport } from "./report/format.js";
export { type DriftReport, failsOn } from "./report/report.js";
export type { Side } from "./source/load.js";
export type { Limits } from "./source/program.js";
