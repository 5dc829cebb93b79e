import { execFile } from "node:child_process";
import { CodexError } from "@codex-harness/runtime";

/** Of a whole diff, and so of any one thing that is read for it. */
export const MAX_BYTES = 32_000_000;

const FLAGS = ["--no-optional-locks", "--literal-pathspecs", "--no-replace-objects"];
const SETTINGS = { "core.fsmonitor": "false", "core.hooksPath": "/dev/null", "core.quotePath": "false" };

export const tooLarge = (): CodexError =>
  new CodexError(
    "input_too_large",
    `The diff is larger than ${MAX_BYTES} bytes. Leave generated files out with --exclude.`,
  );

/** Runs git in one checkout, so that no program named in its config or attributes runs. */
export class Git {
  readonly root: string;
  /** The variables that turn those programs off. */
  readonly env: Record<string, string>;

  private constructor(root: string, settings: Record<string, string>) {
    // Settings that the caller has passed in the same way, such as safe.directory, stay.
    const before = Number(process.env.GIT_CONFIG_COUNT ?? 0);
    const pairs = Object.entries(settings).flatMap(([key, value], at) => [
      [`GIT_CONFIG_KEY_${before + at}`, key],
      [`GIT_CONFIG_VALUE_${before + at}`, value],
    ]);
    this.root = root;
    this.env = { ...Object.fromEntries(pairs), GIT_CONFIG_COUNT: String(before + pairs.length / 2) };
  }

  static async open(cwd: string): Promise<Git> {
    const plain = new Git(cwd, SETTINGS);
    const root = (await plain.text(["rev-parse", "--show-toplevel"], `${cwd} is not a git checkout.`)).replace(
      /\n$/,
      "",
    );
    const filters = (await plain.list(["config", "--list", "--name-only", "-z"])).filter((key) =>
      key.startsWith("filter."),
    );
    const off = filters.map((key) => [key, key.endsWith(".required") ? "false" : ""]);
    return new Git(root, { ...SETTINGS, ...Object.fromEntries(off) });
  }

  /** Output past the limit is cut, one byte beyond it. `advice` leads the message of a failure. */
  bytes(args: string[], advice = `git ${args[0]} failed.`): Promise<Buffer> {
    const env = { ...process.env, ...this.env };
    const options = { cwd: this.root, env, maxBuffer: MAX_BYTES + 1, encoding: "buffer" } as const;
    return new Promise((resolve, reject) => {
      const child = execFile("git", [...FLAGS, ...args], options, (error, stdout, stderr) => {
        if (!error || error.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") resolve(stdout);
        else if (error.code === "ENOENT") reject(new CodexError("invalid_option", "git is not installed."));
        else reject(new CodexError("invalid_option", `${advice} ${stderr}`.trim(), { cause: error }));
      });
      child.stdin?.end();
    });
  }

  async text(args: string[], advice?: string): Promise<string> {
    const bytes = await this.bytes(args, advice);
    if (bytes.length > MAX_BYTES) throw tooLarge();
    return bytes.toString();
  }

  /** For a command that is given `-z`. */
  async list(args: string[]): Promise<string[]> {
    return (await this.text(args)).split("\0").slice(0, -1);
  }

  async commit(ref: string): Promise<string> {
    const advice = `${JSON.stringify(ref)} is not a commit in this checkout. Check the name, or fetch it.`;
    return (
      await this.text(["rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`], advice)
    ).trim();
  }
}
