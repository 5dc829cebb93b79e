export type { ChatThreadOptions } from "./chats/chat.js";
export { type ChatSummary, type Chats, type ChatsOptions, createChats, type ThreadIds } from "./chats/chats.js";
export type { ChatMessage, ChatPart } from "./chats/messages.js";
export { toUIMessageStreamResponse, type UIMessageStreamOptions } from "./ui-stream/response.js";
