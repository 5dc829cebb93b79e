// What the codex-harness packages need of Codex. The test beside this file keeps it true.

/** The methods that each package sends or handles, beyond those of the packages that it stands on. */
export const PACKAGES: Record<string, { standsOn: string[]; methods: string[] }> = {
  transport: {
    standsOn: [],
    methods: [
      "command/exec",
      "configWarning",
      "error",
      "hooks/list",
      "initialize",
      "initialized",
      "item/completed",
      "item/started",
      "mcpServer/startupStatus/updated",
      "serverRequest/resolved",
      "skills/list",
      "thread/fork",
      "thread/resume",
      "thread/start",
      "turn/completed",
      "turn/interrupt",
      "turn/started",
    ],
  },
  runtime: {
    standsOn: ["transport"],
    methods: [
      "account/login/cancel",
      "account/login/completed",
      "account/login/start",
      "account/logout",
      "account/rateLimits/updated",
      "account/read",
      "account/updated",
      "config/mcpServer/reload",
      "config/read",
      "configRequirements/read",
      "currentTime/read",
      "experimentalFeature/list",
      "fs/createDirectory",
      "fs/getMetadata",
      "fs/readDirectory",
      "fs/readFile",
      "fs/remove",
      "fs/writeFile",
      "hook/completed",
      "hook/started",
      "item/agentMessage/delta",
      "item/commandExecution/outputDelta",
      "item/commandExecution/requestApproval",
      "item/fileChange/requestApproval",
      "item/permissions/requestApproval",
      "item/reasoning/summaryPartAdded",
      "item/reasoning/summaryTextDelta",
      "item/reasoning/textDelta",
      "item/tool/call",
      "item/tool/requestUserInput",
      "mcpServer/elicitation/request",
      "model/list",
      "review/start",
      "thread/archive",
      "thread/archived",
      "thread/backgroundTerminals/clean",
      "thread/backgroundTerminals/terminate",
      "thread/closed",
      "thread/compact/start",
      "thread/delete",
      "thread/inject_items",
      "thread/list",
      "thread/loaded/list",
      "thread/read",
      "thread/settings/update",
      "thread/status/changed",
      "thread/tokenUsage/updated",
      "thread/turns/list",
      "thread/unarchive",
      "thread/unsubscribe",
      "turn/diff/updated",
      "turn/plan/updated",
      "turn/start",
      "turn/steer",
      "warning",
      "windowsSandbox/readiness",
    ],
  },
  sdk: { standsOn: ["runtime"], methods: ["deprecationNotice", "model/rerouted"] },
  supervision: { standsOn: ["runtime", "transport"], methods: [] },
  bridge: {
    standsOn: ["runtime", "supervision", "transport"],
    methods: ["feedback/upload", "thread/settings/updated"],
  },
  postgres: { standsOn: ["bridge"], methods: [] },
  cli: { standsOn: ["bridge", "postgres", "runtime", "supervision", "transport"], methods: [] },
};

/** Besides the pin, the versions on which CI runs the packages' tests, with the checksum of each one's schema. */
export const TESTED: readonly { version: string; sha256: string }[] = [
  { version: "0.177.3", sha256: "b5a0e7b1b768ea463556bdcd9ba0337b0e2fdb670845d004b4575c64fda82b11" },
];

export function methodsOfPackage(name: string): string[] {
  const { methods = [], standsOn = [] } = PACKAGES[name] ?? {};
  return [...new Set([...methods, ...standsOn.flatMap(methodsOfPackage)])];
}

export const USED_METHODS: readonly string[] = [...new Set(Object.keys(PACKAGES).flatMap(methodsOfPackage))];
