import { CodexError } from "@codex-harness/protocol";

export interface Address {
  /** Safe to show: it has no credentials and no query. */
  name: string;
  url: string;
  socketPath?: string;
  /** A loopback address or a Unix socket. A tunnel can still lead elsewhere. */
  onThisMachine: boolean;
}

/** Reads a server's URL, and refuses an unsafe one before anything connects. */
export function parseAddress(given: string, allowInsecure = false): Address {
  const socketPath = /^unix:\/\/(.+)$/s.exec(given)?.[1];
  if (socketPath) return { name: given, url: "ws://localhost/", socketPath, onThisMachine: true };

  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url?.protocol !== "ws:" && url?.protocol !== "wss:") {
    throw new CodexError("invalid_option", "url must be ws://HOST:PORT, wss://HOST:PORT or unix://PATH.");
  }
  const name = url.origin + url.pathname;
  // The parser has put every spelling of an IP address into its one plain form.
  const onThisMachine = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  if (url.protocol === "ws:" && !onThisMachine && !allowInsecure) {
    throw new CodexError(
      "invalid_option",
      `${name} is not encrypted and not on this machine. Use wss://, or set allowInsecure.`,
    );
  }
  return { name, url: url.href, onThisMachine };
}
