export { checkDrift, type DriftOptions } from "./check.js";
export type { Change } from "./diff/changes.js";
export type { Severity } from "./diff/rules.js";
export { formatReport } from "./report/format.js";
export { type DriftReport, failsOn } from "./report/report.js";
