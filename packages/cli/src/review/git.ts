import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { holds } from "@codex-harness/internal";
import { CodexError } from "@codex-harness/runtime";
import { type Programs, programsOutside } from "./programs.js";

/** Of a whole diff, and so of any one thing that is read for it. */
export const MAX_BYTES = 32_000_000;

const FLAGS = ["--no-optional-locks", "--no-replace-objects"];
const SETTINGS = { "core.fsmonitor": "false", "core.hooksPath": "/dev/null", "core.quotePath": "false" };
/** Git gives these to a hook. They would lead every git that follows, also one in a submodule, to the hook's repository. */
const OF_A_HOOK = ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"];

export const tooLarge = (): CodexError =>
  new CodexError(
    "input_too_large",
    `The diff is larger than ${MAX_BYTES} bytes. Leave generated files out with --exclude.`,
  );

interface Setup {
  programs: Programs;
  /** The keys of git's config that begin with `filter.`. */
  filterKeys?: string[];
  /** Stands in for the repository's own index. */
  index?: string;
}

/** Runs git in one checkout, so that no program runs that lies in it or is named in its config or attributes. */
export class Git {
  readonly root: string;
  /** Changes to the environment that see to this, for any process that runs git here. */
  readonly env: Record<string, string | undefined>;
  readonly #setup: Setup;

  private constructor(root: string, setup: Setup) {
    const filtersOff = (setup.filterKeys ?? []).map((key) => [key, key.endsWith(".required") ? "false" : ""]);
    // Settings that the caller has passed in the same way, such as safe.directory, stay.
    const before = Number(process.env.GIT_CONFIG_COUNT ?? 0);
    const pairs = [...Object.entries(SETTINGS), ...filtersOff].flatMap(([key, value], at) => [
      [`GIT_CONFIG_KEY_${before + at}`, key],
      [`GIT_CONFIG_VALUE_${before + at}`, value],
    ]);
    this.root = root;
    this.#setup = setup;
    this.env = {
      ...Object.fromEntries([...pairs, ...OF_A_HOOK.map((name) => [name, undefined])]),
      GIT_CONFIG_COUNT: String(before + pairs.length / 2),
      GIT_LITERAL_PATHSPECS: undefined,
      PATH: setup.programs.path,
    };
  }

  static async open(cwd: string, programs = programsOutside(cwd)): Promise<Git> {
    const plain = new Git(cwd, { programs });
    const folder = async (flag: string): Promise<string> =>
      resolve((await plain.text(["rev-parse", flag], `${cwd} is not a git checkout.`)).replace(/\n$/, ""));
    const root = await folder("--show-toplevel");
    const keys = await plain.list(["config", "--list", "--name-only", "-z"]);
    // `git commit -a` and `git commit FILE` show their hooks what they will commit in an index of their own.
    const given = process.env.GIT_INDEX_FILE && resolve(root, process.env.GIT_INDEX_FILE);
    const isOurs = given && existsSync(given) && holds(await folder("--absolute-git-dir"), realpathSync(given));
    const filterKeys = keys.filter((key) => key.startsWith("filter."));
    return new Git(root, { programs, filterKeys, index: isOurs ? given : undefined });
  }

  submodule(path: string): Promise<Git> {
    return Git.open(resolve(this.root, path), this.#setup.programs);
  }

  /** The same repository, with no hook's index. A command that writes one would overwrite what is being committed. */
  withOwnIndex(): Git {
    return new Git(this.root, { ...this.#setup, index: undefined });
  }

  /** Those of the paths whose content git passes through a program before it stores it. */
  async behindFilter(paths: string[]): Promise<string[]> {
    const { filterKeys = [] } = this.#setup;
    if (filterKeys.length === 0) return [];
    const input = paths.map((path) => `${path}\0`).join("");
    const fields = await this.list(["check-attr", "--stdin", "-z", "filter"], input);
    // Each path has three fields, of which the last names its filter.
    return paths.filter((_, at) =>
      ["clean", "process"].some((step) => filterKeys.includes(`filter.${fields[3 * at + 2]}.${step}`)),
    );
  }

  /** Output past the limit is cut, one byte beyond it. `advice` leads the message of a failure. */
  bytes(args: string[], advice = `git ${args[0]} failed.`, input?: string): Promise<Buffer> {
    const env = { ...process.env, ...this.env, GIT_INDEX_FILE: this.#setup.index };
    const options = { cwd: this.root, env, maxBuffer: MAX_BYTES + 1, encoding: "buffer" } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(this.#setup.programs.git, [...FLAGS, ...args], options, (error, stdout, stderr) => {
        if (!error || error.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") resolve(stdout);
        else reject(new CodexError("invalid_option", `${advice} ${stderr}`.trim(), { cause: error }));
      });
      // Its exit code says why it stopped reading.
      child.stdin?.on("error", () => {}).end(input);
    });
  }

  async text(args: string[], advice?: string, input?: string): Promise<string> {
    const bytes = await this.bytes(args, advice, input);
    if (bytes.length > MAX_BYTES) throw tooLarge();
    return bytes.toString();
  }

  /** For a command that is given `-z`. */
  async list(args: string[], input?: string): Promise<string[]> {
    return (await this.text(args, undefined, input)).split("\0").slice(0, -1);
  }

  async commit(ref: string): Promise<string> {
    const advice = `${JSON.stringify(ref)} is not a commit in this checkout. Check the name, or fetch it.`;
    return (
      await this.text(["rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`], advice)
    ).trim();
  }
}
