import type { CodexError, ThreadResumeParams } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";

type Missing = { type?: string; modelProvider?: string } | undefined;

/** Whether a resume failed because the thread's provider is no longer in the home. */
export function lacksProvider({ message, details }: CodexError): boolean {
  return (
    (details.data as Missing)?.type === "modelProviderNotConfigured" || /Model provider `.*` not found/.test(message)
  );
}

export async function withHomeProvider(
  connection: Connection,
  params: ThreadResumeParams,
  error: CodexError,
): Promise<ThreadResumeParams> {
  const { config } = await connection.request("config/read", {}, { needs: ["config"] });
  const modelProvider = config.model_provider ?? "openai";
  const missing = (error.details.data as Missing)?.modelProvider;
  if (!missing) return { ...params, modelProvider };
  // A newer Codex insists on the old name, so that becomes another name for the home's provider.
  const builtIn = { name: "OpenAI", requires_openai_auth: true, base_url: config.openai_base_url };
  const home = (config.model_providers as Record<string, object> | undefined)?.[modelProvider] ?? builtIn;
  const alias = JSON.parse(JSON.stringify(home, (_, value) => value ?? undefined));
  return { ...params, modelProvider: missing, config: { ...params.config, model_providers: { [missing]: alias } } };
}
