import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { checkOptions, pickOptions, type Shape, temporaryFolder } from "@codex-harness/internal";
import { stringify } from "smol-toml";
import { MODEL_OPTIONS, type ModelOptions, type Script, type ScriptedModel, startModel } from "./model/server.js";

export interface HomeOptions extends ModelOptions {
  /** Further settings for the home's config.toml. */
  config?: Record<string, unknown>;
  /** Further settings for the scripted provider, such as `stream_max_retries`. */
  provider?: Record<string, unknown>;
  /** Has the scripted model stand in for Codex's built-in provider, which needs a login such as an `apiKey`. */
  builtInProvider?: boolean;
}

const HOME_OPTIONS: Shape<HomeOptions> = {
  ...MODEL_OPTIONS,
  config: "object",
  provider: "object",
  builtInProvider: "boolean",
};

export interface ScriptedHome extends AsyncDisposable {
  /** A throwaway `CODEX_HOME` that needs no account and contacts nothing but `model`. */
  readonly codexHome: string;
  /** An empty folder to work in. */
  readonly cwd: string;
  readonly model: ScriptedModel;
  /** Stops the model and deletes both folders. */
  close(): Promise<void>;
}

// Codex loads its home's .env over its environment, and would otherwise ask even a loopback model through a proxy.
const NO_PROXY_FOR_LOOPBACK = `NO_PROXY="127.0.0.1,localhost,\${NO_PROXY},\${no_proxy}"\nno_proxy="\${NO_PROXY}"\n`;

/** Starts a scripted model and makes a Codex home that points at it. */
export async function scriptedHome(script: Script = [], options: HomeOptions = {}): Promise<ScriptedHome> {
  const root = await temporaryFolder("codex-harness-");
  const [codexHome, cwd] = [join(root, "home"), join(root, "work")];
  let model: ScriptedModel | undefined;
  const close = async (): Promise<void> => {
    await model?.close();
    await rm(root, { recursive: true, force: true, maxRetries: 3 });
  };
  try {
    model = await startModel(script, pickOptions<ModelOptions>(options, MODEL_OPTIONS));
    await Promise.all([mkdir(codexHome), mkdir(cwd)]);
    await writeFile(join(codexHome, "config.toml"), scriptedConfig(model, options));
    await writeFile(join(codexHome, ".env"), NO_PROXY_FOR_LOOPBACK);
    return { codexHome, cwd, model, close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** The text of a config.toml that points Codex at a scripted model, for a home that you keep yourself. */
export function scriptedConfig(model: Pick<ScriptedModel, "url">, options: HomeOptions = {}): string {
  checkOptions(options, HOME_OPTIONS, "a scripted home");
  const { config = {}, provider, codeMode, builtInProvider } = options;
  const scripted = {
    name: "Scripted",
    base_url: model.url,
    wire_api: "responses",
    request_max_retries: 0,
    stream_max_retries: 0,
    ...provider,
  };
  return stringify({
    // The newest model that calls its tools directly.
    model: codeMode ? undefined : "gpt-5.5",
    ...(builtInProvider
      ? { openai_base_url: model.url, analytics: { enabled: false } }
      : { model_provider: "scripted" }),
    check_for_update_on_startup: false,
    feedback: { enabled: false },
    ...config,
    features: {
      // A snapshot runs the shell profile of whoever runs the tests, for each thread.
      shell_snapshot: false,
      // With a ChatGPT login, the built-in provider would send zstd, which Node 20 cannot read.
      ...(builtInProvider && { enable_request_compression: false }),
      ...(config.features as object),
      // With plugins on, Codex contacts GitHub and ChatGPT at start.
      plugins: false,
    },
    model_providers: { ...(config.model_providers as object), scripted },
  });
}
