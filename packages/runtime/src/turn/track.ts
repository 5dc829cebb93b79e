import type { CodexError, Turn } from "@codex-harness/protocol";
import type { Notification } from "@codex-harness/transport";
import type { Link } from "../link/link.js";
import type { TurnEvent } from "./events.js";
import type { Outcome } from "./outcome.js";
import type { UnreportedCalls } from "./unreported-calls.js";
import type { Usage, UsageMeter } from "./usage.js";

export type InContext = <Value>(callback: () => Value) => Value;

/** What a thread needs of a turn in its line. */
export interface TrackedTurn {
  readonly id: string | undefined;
  readonly isStarting: boolean;
  readonly isOver: boolean;
  readonly inContext: InContext;
  readonly outcome: Promise<Outcome>;
  run(): Promise<void>;
  receive(notification: Notification): void;
  tell(event: TurnEvent): void;
  tellWarnings(): void;
  /** Some thread of the server has ended a model call. */
  countCalls(): void;
  addSubAgentUsage(used: Usage): void;
  /** Ends the turn for us, and leaves it running in Codex. */
  detach(): Promise<void>;
  lose(cause: CodexError): Promise<void>;
  interrupt(): Promise<unknown>;
}

/** What a turn needs of its thread. */
export interface Track {
  readonly link: Link;
  readonly threadId: string;
  readonly meter: UsageMeter;
  readonly unreportedCalls: UnreportedCalls;
  readonly rolloutPath: string | undefined;
  readonly busy: { promise: Promise<void> } | undefined;
  silentForMs(): number;
  enter(turn: TrackedTurn): void;
  leave(turn: TrackedTurn): void;
  takeWarnings(): string[];
  interrupt(turnId: string): Promise<boolean>;
  stopLeftovers(): Promise<void>;
  readTurn(id: string): Promise<Turn | undefined>;
  retire(cause: CodexError): void;
}
