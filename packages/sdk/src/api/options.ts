export type CodexConfigValue = string | number | boolean | CodexConfigValue[] | { [key: string]: CodexConfigValue };

export type CodexOptions = {
  /** Default: `CODEX_PATH`, an installed `@openai/codex`, then `PATH`. */
  codexPathOverride?: string;
  /** Where the built-in OpenAI provider sends its requests. */
  baseUrl?: string;
  /** Default: `CODEX_API_KEY`, else the home's login. */
  apiKey?: string;
  /** Settings as in config.toml. A dot in a key, at any depth, leads into a table. */
  config?: { [key: string]: CodexConfigValue };
  /** Settings written as `key=value`, with a TOML value. They win over `config`. */
  configOverrides?: string[];
  /** Codex's whole environment, in place of the host's. */
  env?: Record<string, string>;
};

export type ApprovalMode = "never" | "on-request" | "on-failure" | "untrusted";
export type SandboxMode = "read-only" | "workspace-write" | "danger-full-access";
export type ModelReasoningEffort = "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | "ultra" | "persistent";
export type WebSearchMode = "disabled" | "cached" | "live";

/** What is left out comes from Codex's config. */
export type ThreadOptions = {
  model?: string;
  /** A label that Codex stores with a new thread. */
  threadSource?: string;
  sandboxMode?: SandboxMode;
  /** Default: the host's folder, also on a resume. */
  workingDirectory?: string;
  /** Allows a working folder that is in no git repository. */
  skipGitRepoCheck?: boolean;
  modelReasoningEffort?: ModelReasoningEffort;
  /** Opens the network under `workspace-write`. */
  networkAccessEnabled?: boolean;
  webSearchMode?: WebSearchMode;
  /** Short for `webSearchMode` "live" or "disabled", which wins if both are given. */
  webSearchEnabled?: boolean;
  /** What Codex asks is declined, unless the config has a model review it. */
  approvalPolicy?: ApprovalMode;
  /** Further writable folders under `workspace-write`. A relative one starts from the working folder. */
  additionalDirectories?: string[];
};

export type CyberAccessProgram = "standard" | "daybreak_blue" | "daybreak_red";

export type TurnOptions = {
  /** Needs Codex 0.169.0 or later. */
  cyberAccessProgram?: CyberAccessProgram;
  /** A JSON Schema. It reaches the model as it is, and the answer is not checked against it. */
  outputSchema?: unknown;
  /** Stops the turn, which then throws an `AbortError`. */
  signal?: AbortSignal;
};

export type UserInput = { type: "text"; text: string } | { type: "local_image"; path: string };
export type Input = string | UserInput[];
