import type { Writable } from "node:stream";
import type { Recording } from "../recording.js";
import type { RelayCommand } from "./relay.js";

/** A frame that the client sent. */
export interface Frame {
  id?: number | string;
  method?: string;
  params?: Record<string, unknown>;
  result?: unknown;
  error?: { code: number; message: string };
}

/** One running process of the fake server. Nothing that it sends is checked, so that it can misbehave. */
export class FakePeer {
  readonly pid: number;
  /** Its command-line arguments. */
  readonly args: string[];
  readonly #relay: Writable;
  readonly #frames: Recording<Frame>;
  #nextId = 0;
  /** @internal */
  deaf = false;

  /** @internal */
  constructor(hello: { pid: number; args: string[] }, relay: Writable, frames: Recording<Frame>) {
    this.pid = hello.pid;
    this.args = hello.args;
    this.#relay = relay;
    this.#frames = frames;
  }

  /** Writes raw bytes to standard output, as one write. */
  write(bytes: string | Uint8Array): Promise<void> {
    return this.#command({ stdout: Buffer.from(bytes).toString("base64") });
  }

  send(frame: unknown): void {
    void this.write(`${JSON.stringify(frame)}\n`);
  }

  notify(method: string, params?: unknown): void {
    this.send({ method, params });
  }

  /** Sends a server request and waits for the reply. Ids start at 0, as Codex's do. */
  request(method: unknown, params?: unknown): Promise<Frame> {
    const id = this.#nextId++;
    const earlier = this.#frames.entries.length;
    this.send({ id, method, params });
    return this.#frames.find((frame, index) => index >= earlier && frame.id === id && !frame.method);
  }

  stderr(text: string): void {
    void this.#command({ stderr: text });
  }

  /** Exits once everything written so far is out. */
  exit(code: number): void {
    void this.#command({ exit: code });
  }

  /** From now on, ignores the end of its input and SIGTERM. */
  deafen(): void {
    this.deaf = true;
    void this.#command({ deaf: true });
  }

  #command(command: RelayCommand): Promise<void> {
    return new Promise((resolve) => this.#relay.write(`${JSON.stringify(command)}\n`, () => resolve()));
  }
}

/** A request from the client, to answer or not. */
export interface FakeCall {
  readonly peer: FakePeer;
  readonly id: number | string;
  readonly params: Record<string, unknown>;
  reply(result: unknown): void;
  fail(message: string, code?: number): void;
}
