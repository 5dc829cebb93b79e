import type { Codex, ConnectOptions } from "@codex-harness/runtime";
import type { ThreadEvent } from "./api/events.js";
import type { CodexOptions, Input, ThreadOptions, TurnOptions } from "./api/options.js";
import { Translator } from "./events/translator.js";
import type { Notification } from "./events/warnings.js";
import { serverOptions } from "./settings/server.js";
import { checkThreadOptions, openingOptions } from "./settings/thread.js";
import { sendingOptions, toMessage } from "./settings/turn.js";
import { withServer } from "./warm/servers.js";
import { type OpenThread, Session } from "./warm/sessions.js";

export interface TurnRequest {
  /** `null` starts a thread. */
  threadId: string | null;
  input: Input;
  options: { codex: CodexOptions; thread: ThreadOptions; turn: TurnOptions };
  signal: AbortSignal;
  emit(event: ThreadEvent): void;
}

/** Runs one turn to its end, whether or not anybody reads its events. It throws unless the turn completed. */
export async function runTurn({ threadId, input, options, signal, emit }: TurnRequest): Promise<void> {
  const message = toMessage(input);
  const threadOptions = checkThreadOptions(options.thread);
  const session = Session.of(threadId);

  async function runOn(codex: Codex, { env }: ConnectOptions): Promise<void> {
    const sending = sendingOptions(options.turn, codex.version);
    // Read for each turn, since the config may have changed.
    const cwd = threadOptions.workingDirectory;
    const settings = await codex.request("config/read", { cwd, includeLayers: true }, { needs: ["config"] });
    const wanted = {
      basis: JSON.stringify([threadOptions, settings.layers?.map(({ version }) => version)]),
      opening: () => openingOptions(codex, threadOptions, { settings, threadId, tmpdir: env?.TMPDIR }),
      threadSource: threadOptions.threadSource,
    };
    const translator = new Translator(emit, codex.version);
    const { open, stopListening } = await listenFromOpening(codex, translator, () =>
      session.open(codex, wanted, signal),
    );
    const params = { ...sending.params, permissions: open.profile };
    const [outcome] = await Promise.all([
      open.thread.send(message, { ...sending, params, signal }).outcome.finally(stopListening),
      Session.closeSurplus(),
    ]);
    open.warnings = translator.earlyWarnings;
    // Under the SDK, all that a turn started ends with its process. After a stop, the runtime has seen to that.
    if (translator.hasLeftovers && outcome.status !== "interrupted") await session.close();
    translator.finish(outcome);
    if (outcome.error) throw outcome.error;
  }

  await session.use(async () => {
    const server = await serverOptions(options.codex, threadOptions.workingDirectory);
    await withServer(server, { key: session.key, signal }, (codex) => runOn(codex, server));
  });
}

const threadOf = ({ params }: Notification) => (params as { threadId?: string | null } | undefined)?.threadId;

/** Warnings can come before the id of their thread is known, so they are held until it is open. */
async function listenFromOpening(
  codex: Codex,
  translator: Translator,
  openThread: () => Promise<OpenThread>,
): Promise<{ open: OpenThread; stopListening(): void }> {
  const held: Notification[] = [];
  const stopHolding = codex.onAnyNotification((notification) => held.push(notification));
  const open = await openThread().finally(stopHolding);
  const pass = (notification: Notification): void => {
    const threadId = threadOf(notification);
    if (!threadId || threadId === open.thread.id) translator.receive(notification);
  };
  for (const warning of open.warnings) translator.warn(warning);
  for (const notification of held) pass(notification);
  const removers = [
    codex.onAnyNotification((notification) => threadOf(notification) || pass(notification)),
    // The thread tells apart the items to which the provider gave one id.
    open.thread.onAnyNotification(pass),
    open.thread.onRequest("item/commandExecution/requestApproval", ({ itemId }) => void translator.noteRefused(itemId)),
  ];
  const stopListening = (): void => {
    for (const remove of removers) remove();
  };
  return { open, stopListening };
}
