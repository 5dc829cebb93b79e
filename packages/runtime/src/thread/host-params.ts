// The fields that the host adds to a request of ours. They follow the host's protocol, and the rest follows the pin.
import { CodexError, type Issue, loadValidator, type Protocol } from "@codex-harness/protocol";

/** Fails unless the protocol takes each of these fields. The others of the request are not there yet. */
export async function checkHostParams(protocol: Protocol, method: string, params: object | undefined): Promise<void> {
  if (!params) return;
  const given = Object.entries(params).flatMap(([name, value]) => (value === undefined ? [] : name));
  const issue = (await issuesIn(method, params, protocol)).find(({ path }) => given.includes(path.split("/")[1] ?? ""));
  if (!issue) return;
  const advice = ` That is by the protocol of Codex ${protocol.version}. For a field of another, use protocol or uncheckedParams.`;
  const message = `${method} was not sent: ${issue.message}.${issue.kind === "unknown-field" ? advice : ""}`;
  throw new CodexError("invalid_params", message, { details: { method, path: issue.path } });
}

/** Those of the host's fields that the pin lacks, if there are any. */
export async function newerFields(
  method: string,
  { params, uncheckedParams }: { params?: object; uncheckedParams?: object },
): Promise<object | undefined> {
  if (!params) return uncheckedParams;
  const unknown = (await issuesIn(method, params)).flatMap(({ kind, path }) => (kind === "unknown-field" ? path : []));
  const newer = Object.entries(params).filter(([name]) => unknown.includes(`/${name}`));
  return newer.length > 0 ? { ...uncheckedParams, ...Object.fromEntries(newer) } : uncheckedParams;
}

async function issuesIn(method: string, params: object, protocol?: Protocol): Promise<readonly Issue[]> {
  return (await loadValidator("clientRequest", method, "params", protocol))?.(params) ?? [];
}
