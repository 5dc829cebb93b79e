/**
 * Whether a model is from before code mode. Later ones have no tool search, and a newer Codex gives some of them
 * its own collaboration text in place of the host's. Codex's catalog tells a client neither.
 */
export const predatesCodeMode = (model: string | undefined): boolean => /^gpt-5\.[2-5]\b/.test(model ?? "");
