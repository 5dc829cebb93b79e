/** Whether a hook's answer is an object with no other keys. An error, a list or a misspelt key must not read as consent. */
export function isPlainAnswer<Key extends string>(
  answer: unknown,
  keys: Key[],
): answer is Partial<Record<Key, unknown>> {
  const isPlain = Object.prototype.toString.call(answer) === "[object Object]" && !(answer instanceof Error);
  return isPlain && Object.keys(answer as object).every((key) => keys.includes(key as Key));
}

/** Codex ignores a refusal whose reason is blank, and counts more characters as blank than JavaScript does. */
export function reasonOr(reason: unknown, fallback: string): string {
  const text = String(reason)
    .replace(/^[\s\p{C}]+/u, "")
    .slice(0, 8000);
  return text.trim() || fallback;
}
