import { CodexError, type ErrorCode } from "./error.js";
import type { RpcError } from "./refusals.js";

const OVERLOADED = -32001;

// Codex gives most failures the code -32600, so only the message tells them apart.
// No schema shows these messages: tests on the real binary keep them true.
const KNOWN: [pattern: RegExp, code: ErrorCode, advice: string][] = [
  [
    /failed to (load configuration|read configuration layers|resolve feature override precedence)|invalid configuration/,
    "invalid_config",
    "Correct it in the config.toml of the Codex home or of the project, or in the config option.",
  ],
  [
    /no rollout found|is not materialized yet|failed to resolve rollout path .*does not exist|thread not (found|loaded)|invalid (thread|session) id/,
    "thread_not_found",
    "Check the id and the Codex home. A thread is saved only once it has had a turn.",
  ],
  [/already has an active writer/, "thread_held", "Another Codex process has it open. Close it there, or fork it."],
  [/is archived/, "thread_archived", "Unarchive it first."],
  [/no active turn to (steer|interrupt)|expected active turn id/, "no_active_turn", "That turn is not running."],
  [/cannot steer a \w+ turn/, "not_steerable", "Send the message as the next turn."],
  [/Input exceeds the maximum length/, "input_too_large", "Put the text in a file and name the file instead."],
];

/** The methods that Codex has, if this is its refusal of one that it lacks. A bad enum value is refused in the same words. */
export function methodsListedIn(method: string, error: RpcError): string[] | undefined {
  const [opening, list = ""] = String(error.message).split(", expected one of ");
  if (opening !== `Invalid request: unknown variant \`${method}\``) return undefined;
  const names = list.match(/(?<=`)[^`, ]+(?=`)/g) ?? [];
  return names.some((name) => name === "initialize") ? names : undefined;
}

/** Turns the error reply to a request into a `CodexError` with a specific code. */
export function errorFromReply(method: string, error: RpcError): CodexError {
  const said = `Codex refused ${method}: ${String(error.message).trimEnd().replace(/\.$/, "")}.`;
  const details = { method, rpcCode: error.code, data: error.data };
  if (error.code === OVERLOADED) return new CodexError("overloaded", said, { details, retryable: true });
  if (methodsListedIn(method, error)) {
    const message = `This Codex has no method ${method}. Use another version, or ask codex.supports first.`;
    return new CodexError("unsupported", message, { details });
  }
  const known = KNOWN.find(([pattern]) => pattern.test(said));
  return new CodexError(known?.[1] ?? "rpc_error", known ? `${said} ${known[2]}` : said, { details });
}
