import type { CodexError } from "@codex-harness/protocol";

/** A frame past the limit. Only its two ends were kept, to tell whom it concerns. */
export interface OversizedFrame {
  head: string;
  tail: string;
  limit: number;
}

export type Frame = string | OversizedFrame;

/** Takes the frames of one read. While the promise that it may return is pending, it is given no more. */
export type Receiver = (frames: Frame[]) => Promise<void> | undefined;

/** Carries whole frames to and from one peer. */
export interface Channel {
  /** The peer hangs up at a longer frame. */
  readonly maxSendBytes?: number;
  /** Hands over frames as they arrive, and resolves when the peer has no more to say. It is called once. */
  read(receive: Receiver): Promise<void>;
  /** Writes one frame whole. Returns a promise when the caller should wait before the next. */
  send(frame: string): Promise<void> | undefined;
  /** Ends the channel and what it owns, and resolves to why the peer went. It may be called again. */
  close(): Promise<CodexError>;
}

export const MAX_FRAME_BYTES: number = 256 * 1024 * 1024;
