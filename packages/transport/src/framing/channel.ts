import type { CodexError } from "@codex-harness/protocol";

/** A frame past the limit. Only its two ends were kept, to tell whom it concerns. */
export interface OversizedFrame {
  head: string;
  tail: string;
  limit: number;
}

export type Frame = string | OversizedFrame;

/** Carries whole frames to and from one peer. */
export interface Channel {
  /** Frames as they arrive, a batch per read. It ends when the peer has no more to say. */
  readonly frames: AsyncIterable<Frame[]>;
  /** Writes one frame whole. Returns a promise when the caller should wait before the next. */
  send(frame: string): Promise<void> | undefined;
  /** Ends the channel and what it owns, and resolves to why the peer went. It may be called again. */
  close(): Promise<CodexError>;
}

export const MAX_FRAME_BYTES: number = 256 * 1024 * 1024;
