import { CodexError } from "@codex-harness/protocol";
import picomatch from "picomatch";

/** As in .gitignore, a pattern with no slash before its end holds at any depth, and a folder stands for all in it. */
export function matcherFor(globs: string[]): (path: string) => boolean {
  const patterns = globs.flatMap((glob) => {
    const name = glob.replace(/\/$/, "");
    const rooted = name.includes("/") ? name.replace(/^\.?\//, "") : `**/${name}`;
    if (name === "" || rooted === "") throw new CodexError("invalid_option", "--exclude needs a pattern.");
    return [rooted, `${rooted}/**`];
  });
  const matches = picomatch(patterns, { dot: true, nonegate: true });
  return (path) => matches(path);
}
