import { methodNames } from "@codex-harness/protocol";
import { type Behaviour, threadReply } from "./behaviour.js";
import type { FakePeer } from "./peer.js";
import { type FakeTurn, tokenUsage } from "./turn.js";

const MIB = 1024 * 1024;
const BWRAP_FAILURE = "bwrap: No permissions to create a new namespace";

/** A turn that begins as usual, misbehaves, and then ends with the text "OK". */
const during = (misbehave: (turn: FakeTurn) => unknown): Behaviour => ({
  async turn(turn) {
    turn.begin();
    await misbehave(turn);
    turn.finish("OK");
  },
});

async function writeInPieces(peer: FakePeer, frame: unknown, size: number): Promise<void> {
  const bytes = Buffer.from(`${JSON.stringify(frame)}\n`);
  for (let at = 0; at < bytes.length; at += size) await peer.write(bytes.subarray(at, at + size));
}

/** Answers `thread/read` with a preview of this many bytes. */
const longRead = (bytes: number, piece: number): Behaviour => ({
  handlers: {
    "thread/read": ({ peer, id, params }) => {
      const thread = { ...threadReply(String(params.threadId)).thread, preview: "x".repeat(bytes) };
      return writeInPieces(peer, { id, result: { thread } }, piece);
    },
  },
});

/** Ways in which servers misbehave. docs/testing.md says what each does and what the right result is. */
export const FAULTS = {
  "line-splitting": {
    async turn(turn) {
      turn.begin();
      const delta = "a\u2028b\u2029c \u{1F600}";
      const params = { threadId: turn.threadId, turnId: turn.id, itemId: "message", delta };
      await writeInPieces(turn.peer, { method: "item/agentMessage/delta", params }, 1);
      turn.finish(delta);
    },
  },
  noise: during(({ peer }) => {
    peer.stderr("noise\n".repeat(MIB / 2));
    return peer.write('Welcome to Codex\n\n42\n[]\nnull\n{"id":987654,"result":{}}\n');
  }),
  "long-history": longRead(24 * MIB, 64 * 1024),
  "oversized-frame": longRead(256 * MIB, MIB),
  "early-exit": {
    handlers: {
      "thread/start": ({ peer, reply }) => {
        reply(threadReply());
        peer.stderr("fatal: out of luck\n");
        peer.exit(7);
      },
    },
  },
  "death-mid-turn": {
    turn(turn) {
      turn.begin();
      turn.delta("Half");
      void turn.peer.write('{"method":"item/agentMessage/del');
      turn.peer.exit(1);
    },
  },
  "fast-turn": {
    turn(turn) {
      turn.started();
      turn.delta("OK");
      turn.finish("OK");
      turn.reply();
      turn.peer.exit(0);
    },
  },
  "completion-never-comes": {
    turn(turn) {
      turn.begin();
      turn.message("OK");
      turn.record.status = "completed";
      turn.peer.notify("thread/status/changed", { threadId: turn.threadId, status: { type: "idle" } });
    },
  },
  "deaf-server": {
    turn(turn) {
      turn.peer.deafen();
      turn.begin();
    },
    handlers: { "turn/interrupt": () => {} },
  },
  "retry-notice": during((turn) =>
    turn.notify("error", { error: { message: "Reconnecting... 1/5" }, willRetry: true }),
  ),
  "wrong-refusal": during(({ peer, threadId, id: turnId }) => {
    const methods = [...methodNames("serverRequest"), "not/known", 42];
    return Promise.all(methods.map((method) => peer.request(method, { threadId, turnId })));
  }),
  "withdrawn-prompt": {
    turn(turn) {
      const { peer, threadId, id: turnId } = turn;
      turn.begin();
      const params = { threadId, turnId, itemId: "command", command: "true", startedAtMs: 0 };
      void peer.request("item/commandExecution/requestApproval", params);
      // The client has then had time to show the prompt.
      void peer.request("currentTime/read", { threadId }).then(() => {
        peer.notify("serverRequest/resolved", { threadId, requestId: 0 });
        turn.finish("OK");
      });
    },
  },
  "newer-codex": {
    ...during((turn) => {
      turn.item({ type: "hologram", id: "new" });
      turn.notify("turn/weather/changed", { sky: "clear" });
    }),
    handlers: {
      "thread/resume": ({ reply, params }) =>
        reply({ ...threadReply(String(params.threadId)), approvalsReviewer: "committee", mood: "good" }),
    },
  },
  "broken-sandbox": {
    ...during((turn) => {
      const command = { type: "commandExecution", id: "command", command: "git diff", commandActions: [], cwd: "/" };
      turn.item({ ...command, status: "failed", exitCode: 1, aggregatedOutput: BWRAP_FAILURE });
    }),
    handlers: { "command/exec": ({ reply }) => reply({ exitCode: 1, stdout: "", stderr: BWRAP_FAILURE }) },
  },
  usage: {
    ...during((turn) => {
      turn.usage(1100, 100);
      turn.usage(1100, 100);
      turn.usage(1300, 200);
    }),
    handlers: {
      "thread/resume": ({ peer, reply, params: { threadId } }) => {
        reply(threadReply(String(threadId)));
        peer.notify("thread/tokenUsage/updated", { threadId, turnId: "earlier", tokenUsage: tokenUsage(1000, 400) });
      },
    },
  },
} satisfies Record<string, Behaviour>;

export type FaultName = keyof typeof FAULTS;
