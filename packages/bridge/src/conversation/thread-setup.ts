import type { ThreadResumeParams } from "@codex-harness/protocol";
import type { Thread, ThreadOptions } from "@codex-harness/runtime";
import { mergeConfig } from "@codex-harness/runtime/internal";
import { callTool } from "../tools/call.js";
import type { Scope } from "./scope.js";
import type { Selected } from "./settings.js";

/** What a thread is started or resumed with. Codex forgets most of it between processes. */
export function threadOptions(
  scope: Scope,
  settings: Selected,
  signal: AbortSignal,
): ThreadOptions<Pick<ThreadResumeParams, "serviceTier">> {
  const { options, toolbox, cwd, approvals } = scope.shared;
  const { model, sandbox, approvalPolicy, approvalsReviewer, serviceTier = null } = settings;
  const { host, turnTimeoutMs: timeoutMs, stallMs } = options;
  // The model gets the tools that ask a person only when there is one to ask.
  const features = {
    default_mode_request_user_input: Boolean(host?.ask),
    request_permissions_tool: Boolean(host?.approve),
  };
  return {
    ...{ cwd, model, sandbox, approvalPolicy, approvalsReviewer, timeoutMs, stallMs, signal },
    config: mergeConfig({ features, suppress_unstable_features_warning: true }, toolbox.config),
    params: { serviceTier },
    approve: async (request, context) =>
      (await approvals.decide({ ...request, conversationId: scope.id }, scope.provider, context.signal)) === true,
  };
}

export function attachHandlers(scope: Scope, thread: Thread): void {
  const { options, questions } = scope.shared;
  scope.provider = thread.modelProvider;
  thread.onRequest("item/tool/call", (call, { signal }) => callTool(scope, call, signal));
  if (options.host?.ask) {
    thread.onRequest("item/tool/requestUserInput", (params, { signal }) => questions.ask(scope, params, signal));
  }
}
