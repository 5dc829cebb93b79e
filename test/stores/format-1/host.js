// The options with which the first release wrote the conversations "automatic" and "message_tool", on Codex 0.146.0.
// Each has the `visibleReplies` of its name. Their rollouts are in sessions/, with neutral paths and with
// placeholders for Codex's own instructions. The stored fingerprints depend on this text, so do not change it.
export const options = {
  tools: [
    {
      name: "weather",
      description: "Tells the weather in a city",
      input: {
        type: "object",
        properties: { city: { type: "string", description: "The city's name" } },
        required: ["city"],
      },
      run: ({ city }) => `Sunny in ${city}`,
    },
    {
      name: "clock",
      description: "Tells the time",
      direct: true,
      input: { type: "object", properties: {} },
      run: () => "Noon",
    },
  ],
  instructions: () => ({ thread: "You are the travel desk.", turn: "The user is in Norway." }),
  workspace: () => ({ profile: [], memory: { path: "/srv/bot/MEMORY.md", text: "The user likes trains." } }),
};
