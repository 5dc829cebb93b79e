import { execFileSync } from "node:child_process";
import { cli, home, writeFiles } from "../../../../test/support.js";

export const finding = {
  priority: "P2",
  title: "Off by one",
  body: "See\n::error::x \x1b[2J",
  file: "a.txt",
  startLine: 1,
  endLine: 2,
};
export const answer = (...findings) => JSON.stringify({ summary: "Looked.", findings });

export async function checkout(script, options) {
  const { codexHome, cwd, model } = await home(script, options);
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd });
  const commit = (files) => {
    writeFiles(cwd, files);
    git("add", "-A");
    git("commit", "-qm", "Change");
  };
  git("init", "-qb", "main");
  return {
    cwd,
    codexHome,
    model,
    git,
    commit,
    review: (...args) => cli(["review", "--codex-home", codexHome, "--cwd", cwd, ...args]),
  };
}
