import { protocol } from "../generated/index.js";

export type MethodKind = "clientRequest" | "serverRequest" | "notification";

/** The methods of one Codex version, as `codex-harness generate` writes them. */
export interface Protocol {
  readonly version: string;
  readonly methods: Record<MethodKind, object>;
  /** For the compiler only. */
  readonly types?: Record<MethodKind, Record<string, { params: unknown; result?: unknown }>>;
}

export type PinnedProtocol = typeof protocol;
export const PINNED_PROTOCOL: PinnedProtocol = protocol;

/** The Codex version that the types and validators of this package were generated from. */
export const PINNED_VERSION: string = protocol.version;

/** The oldest Codex that these packages work with. */
export const MINIMUM_VERSION = "0.146.0";

export type MethodsOf<Kind extends MethodKind, P extends Protocol> = NonNullable<P["types"]>[Kind];

export type ClientMethod<P extends Protocol = PinnedProtocol> = keyof MethodsOf<"clientRequest", P> & string;
export type ServerMethod<P extends Protocol = PinnedProtocol> = keyof MethodsOf<"serverRequest", P> & string;
export type NotificationMethod<P extends Protocol = PinnedProtocol> = keyof MethodsOf<"notification", P> & string;

export type Methods<P extends Protocol = PinnedProtocol> = MethodsOf<"clientRequest", P> &
  MethodsOf<"serverRequest", P> &
  MethodsOf<"notification", P>;

export type ParamsOf<
  Method extends keyof Methods<P>,
  P extends Protocol = PinnedProtocol,
> = Methods<P>[Method]["params"];
export type ResultOf<
  Method extends ClientMethod<P> | ServerMethod<P>,
  P extends Protocol = PinnedProtocol,
> = Methods<P>[Method]["result"];
