// npm run bump -- VERSION
import { execFileSync } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { checkDrift, type DriftReport, failsOn, formatReport } from "@codex-harness/drift";
import { moveInstallLines } from "./install-lines.js";
import { preparePin } from "./pin.js";
import { INSTALLED_CODEX, main, ROOT, readJson } from "./workspace.js";

const MANIFESTS = ["package.json", "package-lock.json"].map((name) => new URL(name, ROOT));

function npmInstall(...args: string[]): void {
  const shell = process.platform === "win32";
  execFileSync("npm", ["install", "--ignore-scripts", ...args], { cwd: ROOT, stdio: "inherit", shell });
}

/** Moves the dependency and the pin together, or neither. */
async function movePin(version: string): Promise<DriftReport> {
  const saved = await Promise.all(MANIFESTS.map(async (file) => ({ file, text: await readFile(file) })));
  try {
    // npm refuses a dependency that differs from its override, and npm 10 cannot refer from one to the other.
    const manifest = await readJson<Record<"dependencies" | "overrides", Record<string, string>>>("package.json");
    for (const table of [manifest.dependencies, manifest.overrides]) table["@openai/codex"] = version;
    await writeFile(new URL("package.json", ROOT), `${JSON.stringify(manifest, null, 2)}\n`);
    npmInstall();
    const pin = await preparePin(INSTALLED_CODEX);
    const report = await checkDrift({ codexPath: INSTALLED_CODEX });
    await pin.write();
    return report;
  } catch (error) {
    for (const { file, text } of saved) await writeFile(file, text);
    npmInstall("--no-save");
    throw error;
  }
}

function changeset(report: DriftReport): string {
  // The generated types are public, so what breaks a reader of the protocol breaks our users.
  const level = failsOn(report) ? "major" : report.counts.additive > 0 ? "minor" : "patch";
  // Headings would cut through the changelog's own.
  const body = formatReport(report, "markdown").replace(/^#+ (.*)/gm, "**$1**");
  return `---\n"@codex-harness/protocol": ${level}\n---\n\nFollow Codex ${report.to.version}.\n\n${body.trim()}\n`;
}

await main(async () => {
  const version = process.argv[2] ?? "";
  if (!/^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version)) throw new Error("Give an exact version: npm run bump -- 0.160.0");
  const { version: pinned } = await readJson<{ version: string }>("schema/pin.json");
  if (version === pinned) throw new Error(`Codex ${version} is pinned already.`);

  const report = await movePin(version);
  const file = `.changeset/codex-${version.replaceAll(".", "-")}.md`;
  await writeFile(new URL(file, ROOT), changeset(report));
  const guides = await moveInstallLines(fileURLToPath(ROOT), pinned, version);
  console.log(`Rewrote the install lines in: ${guides.join(", ") || "no file"}`);
  console.log(`Moved the pin from ${pinned} to ${version}. Read ${file}, then run "npm test".`);
});
