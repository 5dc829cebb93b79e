import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { type Connection, resolveCodex, type ServerOptions } from "@codex-harness/transport";

/** What a server that we started has read once, or counts on finding: its login, its binary, its home and its helper. */
export class Footing {
  /** Set once it has failed in a way that a new server might not. */
  hasFailed = false;
  readonly #codexHome: string;
  readonly #binary: Promise<{ path: string; stamp: string }>;
  readonly #homeAtStart: string;
  #helpers: string[] = [];

  constructor(connection: Connection, codexHome: string, launch: ServerOptions & { apiKey?: string }) {
    this.#codexHome = codexHome;
    this.#homeAtStart = this.#homeStamp();
    this.#binary = resolveCodex(launch)
      .catch(() => "")
      .then((path) => ({ path, stamp: stampOf(path) }));
    this.findHelpers();
    // A new login in the system's keyring shows in no file.
    connection.onNotification("error", ({ error, willRetry }) => {
      const isRefused = error?.codexErrorInfo === "unauthorized" || /^unexpected status 401/.test(error?.message);
      this.hasFailed ||= isRefused && !willRetry && !launch.apiKey;
    });
  }

  async hasChanged(): Promise<boolean> {
    const { path, stamp } = await this.#binary;
    return this.#homeStamp() !== this.#homeAtStart || stampOf(path) !== stamp;
  }

  /** Whether a link through which sandboxed commands start is gone. It may have been another server's. */
  get lacksHelper(): boolean {
    return !this.#helpers.every((path) => existsSync(path));
  }

  findHelpers(): void {
    const folders = childrenOf(join(this.#codexHome, "tmp")).filter((path) => /arg0[\w-]*$/.test(path));
    this.#helpers = folders
      .flatMap(childrenOf)
      .map((folder) => join(folder, "codex-linux-sandbox"))
      .filter((path) => existsSync(path));
  }

  #homeStamp(): string {
    const logins = ["auth.json", ".env"].map((name) => stampOf(join(this.#codexHome, name)));
    return [statOf(this.#codexHome)?.ino, ...logins].join();
  }
}

function statOf(path: string) {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

function stampOf(path: string): string {
  const { ino, size, mtimeMs } = statOf(path) ?? {};
  return [ino, size, mtimeMs].join();
}

function childrenOf(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}
