import { deferred, onAbort, unlessAborted } from "@codex-harness/internal";
import { type Account, CodexError, type LoginAccountParams, type LoginAccountResponse } from "@codex-harness/protocol";
import type { Connection } from "@codex-harness/transport";

/** A login that has begun. A browser's has `authUrl`, and a device code's has `verificationUrl` and `userCode`. */
export type Login<Type = LoginAccountParams["type"]> = Extract<LoginAccountResponse, { type: Type }> & {
  /** Resolves once the person has agreed. Rejects with `not_logged_in`, or `aborted`. */
  completed: Promise<Account | undefined>;
};

export async function readAccount(connection: Connection, signal?: AbortSignal): Promise<Account | undefined> {
  return (await connection.request("account/read", {}, { signal, needs: [] })).account ?? undefined;
}

export async function logIn(connection: Connection, given: LoginAccountParams, signal?: AbortSignal): Promise<Login> {
  const params = { ...given };
  if ("apiKey" in params) {
    params.apiKey = String(params.apiKey ?? "").trim();
    if (!params.apiKey) throw new CodexError("invalid_option", "apiKey is empty.");
    connection.log.hide(params.apiKey);
  }
  if ("accessToken" in params) connection.log.hide(params.accessToken);

  const results = new Results(connection);
  const starting = connection.request("account/login/start", params);
  const cancel = async (): Promise<void> => {
    const reply = await starting;
    if ("loginId" in reply) await connection.request("account/login/cancel", { loginId: reply.loginId }, { needs: [] });
  };
  // A login that has ended is not found, and cancelling it does nothing.
  const stopListening = onAbort(signal, () => void cancel().catch(() => {}));
  const finishing = starting.then(async (reply) => {
    if ("loginId" in reply) await results.success(reply.loginId);
    return readAccount(connection);
  });
  const completed = unlessAborted("The login", signal, finishing).finally(() => {
    results.close();
    stopListening();
  });
  // The host need not wait for it.
  completed.catch(() => {});
  const reply = await unlessAborted("The login", signal, starting);
  if (!("loginId" in reply)) await completed;
  return { ...reply, completed };
}

/** Hears how logins end. It listens from before the request, whose reply has the id. */
class Results {
  readonly close: () => void;
  readonly #connection: Connection;
  readonly #byId = new Map<string, { failure?: string; isInForce: boolean }>();
  #changed = deferred();

  constructor(connection: Connection) {
    this.#connection = connection;
    const stops = [
      connection.onNotification("account/login/completed", ({ loginId, success, error }) => {
        this.#byId.set(loginId ?? "", { failure: success ? undefined : (error ?? "No reason."), isInForce: false });
        this.#changed.resolve();
      }),
      // Until this, Codex can still report no account.
      connection.onNotification("account/updated", () => {
        for (const result of this.#byId.values()) result.isInForce = true;
        this.#changed.resolve();
      }),
      onAbort(connection.signal, () => this.#changed.resolve()),
    ];
    this.close = () => {
      for (const stop of stops) stop();
    };
  }

  async success(loginId: string): Promise<void> {
    const { signal, log } = this.#connection;
    for (;;) {
      const { failure, isInForce } = this.#byId.get(loginId) ?? {};
      if (failure !== undefined) throw new CodexError("not_logged_in", `The login failed: ${log.redact(failure)}`);
      if (isInForce) return;
      signal.throwIfAborted();
      this.#changed = deferred();
      await this.#changed.promise;
    }
  }
}
