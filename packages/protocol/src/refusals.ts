import type { ResultOf, ServerMethod } from "./methods.js";

export interface RpcError {
  code: number;
  message: string;
  data?: unknown;
}

export type Reply<Result = unknown> = { result: Result } | { error: RpcError };

const denied = () => ({ result: { decision: { denied: { rejection: "The host declined." } } } });
const unsupported = (what: string) => ({ error: { code: -32601, message: `The host does not handle ${what}.` } });

/**
 * The results of requests that a supported Codex sends and a later one has dropped. Such a request stays here, and
 * keeps its reply, until `MINIMUM_VERSION` is past the last Codex that sends it.
 */
interface RetiredResults {
  "currentTime/read": { currentTimeAt: number };
}

type Results = { [Method in ServerMethod]: ResultOf<Method> } & RetiredResults;

const REFUSALS: { [Method in keyof Results]: () => Reply<Results[Method]> } = {
  "item/commandExecution/requestApproval": () => ({ result: { decision: "decline" } }),
  "item/fileChange/requestApproval": () => ({ result: { decision: "decline" } }),
  "item/permissions/requestApproval": () => ({ result: { permissions: {}, scope: "turn" } }),
  "item/tool/requestUserInput": () => ({ result: { answers: {} } }),
  "mcpServer/elicitation/request": () => ({ result: { action: "decline", content: null, _meta: null } }),
  "item/tool/call": () => ({
    result: { success: false, contentItems: [{ type: "inputText", text: "The host did not run this tool." }] },
  }),
  execCommandApproval: denied,
  applyPatchApproval: denied,
  // Anything but the time fails the turn.
  "currentTime/read": () => ({ result: { currentTimeAt: Math.floor(Date.now() / 1000) } }),
  // The results of these two can only hold a credential, so an error is the one way to say no.
  "account/chatgptAuthTokens/refresh": () => unsupported("token refresh"),
  "attestation/generate": () => unsupported("attestation"),
};

/** The reply that grants nothing and that Codex accepts. An unknown method gets an error. */
export function refusalFor(method: string): Reply {
  return Object.hasOwn(REFUSALS, method) ? REFUSALS[method as keyof Results]() : unsupported(method);
}
