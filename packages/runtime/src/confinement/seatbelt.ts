// Where the sandbox of macOS differs from Linux's, going by the policies in Codex 0.146.0 and 0.177.3.
import { CodexError } from "@codex-harness/protocol";
import { entryAt, inAny } from "./files.js";

/**
 * There `:minimal` has only parts of /usr, and none of the developer tools to which /usr/bin/git and cc hand over.
 * Not all of /System, whose Volumes/Data leads to every user's files.
 */
export const SEATBELT_SYSTEM: string[] = [
  ...["bin", "sbin", "lib", "libexec", "share"].map((name) => `/usr/${name}`),
  ...["bin", "sbin", "lib", "libexec", "share", "include", "etc", "opt", "go", "Cellar", "Frameworks"].map(
    (name) => `/usr/local/${name}`,
  ),
  ...["Apple", "Developer/CommandLineTools", "Frameworks", "Java", "Perl", "Ruby"].map((name) => `/Library/${name}`),
  "/System/Library",
  "/private/var/select",
  "/nix/store",
];

const SHARED_TEMP = ["/private/tmp", "/private/var/tmp"];

/** With `:minimal`, commands read and write these folders, and on 0.146.0 no entry of a profile takes that back. */
export function requireOutsideSharedTemp(paths: string[]): void {
  const path = paths.find((one) => inAny(SHARED_TEMP, one) && entryAt(one));
  if (!path) return;
  const message = `On macOS isolated commands can read and write all of /tmp and /var/tmp, so ${path} cannot be protected. Use another folder, such as one in $TMPDIR, or pass isolate: false.`;
  throw new CodexError("containment_failed", message, { details: { path } });
}
