// What the scripted model and the workloads agree on.
export const ANSWER = "A short answer.";
export const TOOL_PROMPT = "Run the commands.";
export const TOOL_CALLS = 20;
export const COMMAND_PROMPT = "Run one command";
