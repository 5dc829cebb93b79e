export type { Behaviour, FakeHandlers } from "./fake/behaviour.js";
export { threadReply } from "./fake/behaviour.js";
export type { FaultName } from "./fake/faults.js";
export type { FakeCall, FakePeer, Frame } from "./fake/peer.js";
export { type FakeOptions, type FakeServer, fakeServer } from "./fake/server.js";
export type { FakeTurn } from "./fake/turn.js";
export { type HomeOptions, type ScriptedHome, scriptedConfig, scriptedHome } from "./home.js";
export type { Habits } from "./model/habits.js";
export type { InputItem, ModelRequest } from "./model/request.js";
export type { ModelOptions } from "./model/server.js";
export { type ModelReply, type Responder, type Script, type ScriptedModel, startModel } from "./model/server.js";
export {
  callTool,
  code,
  headers,
  httpError,
  outputItem,
  patch,
  type Step,
  say,
  shell,
  stall,
  streamError,
  think,
  usage,
} from "./model/steps.js";
export type { StoredThread } from "./threads.js";
export { writeThreads } from "./threads.js";
