import type { PostedCommand } from "@codex-harness/bridge/internal";

export interface OwnPost {
  position: number;
  id: string;
  isMessage: boolean;
  /** JSON. It is dropped once it has been read, as it is from the database. */
  body: string | undefined;
}

/**
 * The commands that a host has posted to a conversation that it owns, until it has answered them.
 * They spare it asking the database for what it has just said.
 */
export class OwnPosts {
  readonly #open = new Map<number, OwnPost>();
  #lastRead = 0;

  add(post: OwnPost): void {
    // One that was read from the database first may have its answer by now.
    if (post.position > this.#lastRead) this.#open.set(post.position, post);
  }

  has(position: number): boolean {
    return this.#open.has(position);
  }

  positionOf(messageId: string): number | undefined {
    return [...this.#open.values()].find(({ id, isMessage }) => isMessage && id === messageId)?.position;
  }

  /** The commands past `after` and up to `last`, if this host has posted them all. */
  between(after: number, last: number): PostedCommand[] | undefined {
    const posts = [...this.#open.values()].filter(({ position, body }) => body && position > after && position <= last);
    if (posts.length === 0 || posts.length < last - after) return undefined;
    return posts
      .sort((a, b) => a.position - b.position)
      .map(({ id, position, body }) => ({ id, position, body: JSON.parse(body as string) }));
  }

  markRead(position: number): void {
    this.#lastRead = Math.max(this.#lastRead, position);
    for (const post of this.#open.values()) if (post.position <= position) post.body = undefined;
  }

  markAnswered(position: number): void {
    this.#open.delete(position);
  }
}
