export interface WorkspaceFile {
  path: string;
  text: string;
}

/** The files that shape an agent. A file that is missing or blank is left out. */
export interface Workspace {
  /** Its identity and manner. */
  profile: WorkspaceFile[];
  memory?: WorkspaceFile;
  /** Instructions for its first run. */
  bootstrap?: WorkspaceFile;
  /** What to look at on a heartbeat. */
  heartbeat?: WorkspaceFile;
}

export interface WorkspaceNames {
  /** Default: SOUL.md, IDENTITY.md, USER.md and TOOLS.md. Codex reads AGENTS.md itself. */
  profile?: string[];
  /** Default: MEMORY.md. */
  memory?: string;
  /** Default: BOOTSTRAP.md. */
  bootstrap?: string;
  /** Default: HEARTBEAT.md. */
  heartbeat?: string;
}
