import type { ClientRequests, Notifications, ServerRequests } from "../generated/methods.js";

/** The oldest Codex that these packages work with. */
export const MINIMUM_VERSION = "0.146.0";

export type ClientMethod = keyof ClientRequests;
export type ServerMethod = keyof ServerRequests;
export type NotificationMethod = keyof Notifications;

export type Methods = ClientRequests & ServerRequests & Notifications;

export type ParamsOf<Method extends keyof Methods> = Methods[Method]["params"];
export type ResultOf<Method extends ClientMethod | ServerMethod> = Methods[Method]["result"];
