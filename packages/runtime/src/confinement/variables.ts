import type { ConfigOverrides } from "@codex-harness/transport";

const HARMLESS = [
  ...["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ", "TERM"],
  ...["VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "PYENV_ROOT", "VOLTA_HOME"],
];

/**
 * Bash takes its input for a network connection and reads ~/.bashrc, unless it runs inside another shell.
 * Zsh always reads .zshenv from ZDOTDIR.
 */
const NO_PROFILE = { SHLVL: "1", ZDOTDIR: "/dev/null" };

/** The `shell_environment_policy` that is in force. */
export interface VariablePolicy {
  inherit?: string | null;
  set?: Record<string, string> | null;
}

/** Leaves commands only harmless variables, the `passed` ones and those that are set on purpose. It names no value of the host's. */
export function commandVariables(
  passed: string[],
  policy: VariablePolicy | undefined,
  own: Record<string, string> = {},
): ConfigOverrides {
  const set = { ...NO_PROFILE, ...own };
  const inherited = policy?.inherit === "none" ? [] : HARMLESS;
  const names = [...inherited, ...passed, ...Object.keys({ ...policy?.set, ...set }).sort()];
  return {
    shell_environment_policy: { inherit: "all", ignore_default_excludes: true, include_only: [...new Set(names)], set },
    // Either would give commands whatever the user's profile exports.
    allow_login_shell: false,
    "features.shell_snapshot": false,
  };
}
