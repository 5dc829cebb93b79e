import { useChat } from "@ai-sdk/react";
import type { ContextUse } from "@codex-harness/runtime";
import { type ReactNode, useEffect, useState } from "react";
import { loadChat, type Message, stopChat, transport } from "./api.js";
import { Composer } from "./composer.js";
import { type Actions, Part, waitsForUser } from "./parts.js";

const STARTERS = ["Write a greeting script", "Ask me a question", "Run a command outside the sandbox", "Count slowly"];

export function Chat({ id, history, onChange }: { id: string; history: Message[]; onChange(): void }): ReactNode {
  const [outputs, setOutputs] = useState<Record<string, string>>({});
  const [editing, setEditing] = useState<string>();
  const chat = useChat<Message>({
    id,
    transport,
    messages: history,
    resume: true,
    onData(part) {
      if (part.type !== "data-output") return;
      const { data } = part;
      setOutputs((all) => ({ ...all, [data.toolCallId]: (all[data.toolCallId] ?? "") + data.delta }));
    },
  });
  const { messages, status, error } = chat;
  const last = messages.at(-1);
  const isStreaming = status === "submitted" || status === "streaming";
  const isWaiting = !isStreaming && !error && Boolean(last?.parts.some(waitsForUser));
  const isIdle = !isStreaming && !isWaiting;
  useEffect(() => void (status === "submitted" || onChange()), [status, onChange]);
  // This ends the request only. The turn goes on, and is resumed when the chat is opened again.
  useEffect(() => () => void chat.stop(), [chat.stop]);

  const actions: Actions = {
    async approve(approvalId, approved) {
      await chat.addToolApprovalResponse({ id: approvalId, approved });
      await chat.sendMessage();
    },
    async answer(toolCallId, output) {
      await chat.addToolOutput({ tool: "question", toolCallId, output });
      await chat.sendMessage();
    },
  };

  async function stop(): Promise<void> {
    await stopChat(id);
    // No stream is open that could tell of the end.
    if (isWaiting) chat.setMessages(await loadChat(id));
  }

  function edit({ id: messageId, parts }: Message): ReactNode {
    const files = parts.filter((part) => part.type === "file");
    const save = (text: string): void => {
      setEditing(undefined);
      void chat.sendMessage({ text, files, messageId });
    };
    const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
    return (
      <Composer
        key={messageId}
        label="Edited message"
        text={text}
        onSend={save}
        onCancel={() => setEditing(undefined)}
      />
    );
  }

  function show(message: Message): ReactNode {
    const isUsers = message.role === "user";
    return (
      <article key={message.id} className={message.role}>
        <div className="parts">
          {message.parts.map((part, at) => (
            <Part
              key={at}
              part={part}
              outputs={outputs}
              actions={isWaiting && message === last ? actions : undefined}
            />
          ))}
        </div>
        <footer>
          {message.metadata?.status === "interrupted" && <span>Stopped</span>}
          {message.metadata?.status === "failed" && <span>Failed</span>}
          {isIdle && (isUsers || message === last) && (
            <button type="button" onClick={() => (isUsers ? setEditing(message.id) : chat.regenerate())}>
              {isUsers ? "Edit" : "Regenerate"}
            </button>
          )}
        </footer>
      </article>
    );
  }

  return (
    <>
      <div className="scroller">
        <div className="log" role="log" aria-busy={isStreaming}>
          {messages.length === 0 && (
            <section className="welcome">
              <h2>What shall we work on?</h2>
              {STARTERS.map((text) => (
                <button key={text} type="button" onClick={() => chat.sendMessage({ text })}>
                  {text}
                </button>
              ))}
            </section>
          )}
          {messages.map((message) => (message.id === editing ? edit(message) : show(message)))}
          {isStreaming && <p className="working">Working</p>}
          {error && <p role="alert">{error.message}</p>}
        </div>
      </div>
      <Composer
        label="Message"
        onSend={(text, files) => chat.sendMessage({ text, files })}
        onStop={isIdle ? undefined : stop}
      >
        <Meter context={messages.findLast(({ metadata }) => metadata?.context)?.metadata?.context} />
      </Composer>
    </>
  );
}

function Meter({ context }: { context: ContextUse | undefined }): ReactNode {
  if (!context?.windowTokens) return null;
  const { usedTokens, windowTokens } = context;
  return (
    <label className="meter" title={`${usedTokens.toLocaleString()} of ${windowTokens.toLocaleString()} tokens`}>
      <meter value={usedTokens} max={windowTokens} />
      {Math.round((100 * usedTokens) / windowTokens)}% of the context
    </label>
  );
}
