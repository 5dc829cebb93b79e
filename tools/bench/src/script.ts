// What the scripted model and the workloads agree on.
export const ANSWER = "A short answer.";
export const COMMAND_PROMPT = "Run one command";
