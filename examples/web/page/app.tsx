import type { ChatSummary } from "@codex-harness/runtime/ai-sdk";
import { type ReactNode, useCallback, useEffect, useState, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import { listChats, loadChat, type Message } from "./api.js";
import { Chat } from "./chat.js";

// The chat's id is in the address, so that a reload finds it again.
const idInAddress = (): string => /^#([\w-]+)$/.exec(location.hash)?.[1] ?? "";
const newChat = (): void => location.assign(`#${crypto.randomUUID()}`);

function onAddress(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

function App(): ReactNode {
  const id = useSyncExternalStore(onAddress, idInAddress);
  const [chats, setChats] = useState<ChatSummary[]>([]);
  const refresh = useCallback(() => void listChats().then(setChats, () => {}), []);
  useEffect(() => void (id || location.replace(`#${crypto.randomUUID()}`)), [id]);
  return (
    <>
      <nav aria-label="Chats">
        <h1>Codex chat</h1>
        <button type="button" onClick={newChat}>
          New chat
        </button>
        {chats.map((chat) => (
          <a key={chat.id} href={`#${chat.id}`} aria-current={chat.id === id}>
            {chat.title || "Untitled"}
          </a>
        ))}
      </nav>
      <main>{id && <StoredChat key={id} id={id} onChange={refresh} />}</main>
    </>
  );
}

function StoredChat({ id, onChange }: { id: string; onChange(): void }): ReactNode {
  const [history, setHistory] = useState<Message[] | Error>();
  useEffect(() => void loadChat(id).then(setHistory, setHistory), [id]);
  if (history instanceof Error) return <p role="alert">{history.message}</p>;
  return history && <Chat id={id} history={history} onChange={onChange} />;
}

createRoot(document.getElementById("app") as HTMLElement).render(<App />);
