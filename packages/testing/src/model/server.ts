import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { checkOptions, type Shape } from "@codex-harness/internal";
import { Recording } from "../recording.js";
import { inCodeMode, withOfferedShell } from "./code-mode.js";
import { asSeen, HABITS, type Habits, refusalOf, withHabits } from "./habits.js";
import { describeRequest, type ModelRequest } from "./request.js";
import { respond } from "./respond.js";
import { httpError, type Step, say } from "./steps.js";

/** One response. A string is short for `say(string)`. */
export type ModelReply = string | Step | (string | Step)[];
export type Responder = (request: ModelRequest) => ModelReply | Promise<ModelReply>;
/** A response for each request in turn, or one function for them all. A tool call leads to a further request. */
export type Script = (ModelReply | Responder)[] | Responder;

export interface ScriptedModel extends AsyncDisposable {
  /** The provider's `base_url`. */
  readonly url: string;
  readonly requests: readonly ModelRequest[];
  /** Waits for the request with this index, or for the first that matches. */
  request(which: number | ((request: ModelRequest) => boolean)): Promise<ModelRequest>;
  /** Adds responses to the script. They go before those of a script that is a function. */
  enqueue(...replies: (ModelReply | Responder)[]): void;
  close(): Promise<void>;
}

export const MODEL_OPTIONS: Shape<ModelOptions> = { record: "boolean", codeMode: "boolean", habits: "object" };

export interface ModelOptions {
  /** Whether to keep requests. Turn it off for long runs, since each holds the whole history. Default: true. */
  record?: boolean;
  /**
   * Plays a model in code mode, as Codex's default models are: a step that calls a tool is sent as a script that
   * calls it. A scripted home then names no model, so that Codex takes its default. Default: false.
   */
  codeMode?: boolean;
  /** Plays another provider. A request that a habit refuses is recorded, and takes no response from the script. */
  habits?: Habits;
}

/** Every generated image is one pixel. */
const IMAGE = {
  created: 0,
  data: [
    { b64_json: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==" },
  ],
};

/** Serves the Responses API on loopback. A request past the end of the script fails its turn. */
export async function startModel(script: Script = [], options: ModelOptions = {}): Promise<ScriptedModel> {
  checkOptions(options, MODEL_OPTIONS, "startModel");
  const { record = true, codeMode = false, habits = {} } = options;
  checkOptions(habits, HABITS, "habits");
  const queue = Array.isArray(script) ? [...script] : [];
  const fallback = Array.isArray(script) ? failure("The script has no response left.") : script;
  const requests = new Recording<ModelRequest>();

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    if (incoming.url?.endsWith("/images/generations")) {
      return void response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(IMAGE));
    }
    if (!incoming.url?.endsWith("/responses")) return void response.writeHead(404).end();
    // The built-in provider tries a WebSocket first, and takes this answer to go on over HTTP.
    if (incoming.method === "GET") return void response.writeHead(426).end();
    const body = (await json(incoming)) as ModelRequest["body"];
    const request = describeRequest(asSeen(body, habits), incoming.headers, codeMode);
    const next = refusalOf(request, habits) ?? queue.shift() ?? fallback;
    if (record) requests.add(request);
    const reply = typeof next === "function" ? await next(request) : next;
    const steps = [reply]
      .flat()
      .map((step) => (typeof step === "string" ? say(step) : withOfferedShell(step, request)))
      .map((step) => withHabits(step, body, habits));
    await respond(response, codeMode ? steps.map((step) => inCodeMode(step, request)) : steps, habits);
  }

  const server = createServer({ noDelay: true }, (incoming, response) => {
    serve(incoming, response).catch((error) => respond(response, [failure(`The script threw: ${error}`)]));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = (): Promise<void> =>
    new Promise((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests: requests.entries,
    request: (which) => requests.find(typeof which === "number" ? (_, index) => index === which : which),
    enqueue: (...replies) => void queue.push(...replies),
    close,
    [Symbol.asyncDispose]: close,
  };
}

function failure(message: string): Step {
  return httpError(400, { error: { message } });
}
