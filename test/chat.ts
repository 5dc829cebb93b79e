/** The engine of `useChat` from this copy of `ai`, with a route handler in place of the network. */
export function chatOf({ AbstractChat, DefaultChatTransport }, handle, { messages = [], ...options } = {}) {
  const state = {
    status: "ready",
    messages,
    pushMessage: (message) => state.messages.push(message),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => state.messages.splice(index, 1, message),
    snapshot: (value) => structuredClone(value),
  };
  const fetch = async (url, init) => {
    const response = await handle(new Request(url, init));
    // A real fetch cancels the body when its signal aborts.
    return new Response(response.body?.pipeThrough(new TransformStream(), { signal: init.signal }), response);
  };
  return new AbstractChat({
    ...options,
    state,
    transport: new DefaultChatTransport({ api: "http://127.0.0.1/chat", fetch }),
  });
}
