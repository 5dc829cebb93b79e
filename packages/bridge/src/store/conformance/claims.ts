// Ownership: who gets a conversation, when, and whose writes count.
import assert from "node:assert/strict";
import { type Checks, commit, done, LATER, tokensIn } from "./probe.js";

export const CLAIMS: Checks = {
  async "of hosts that claim at once, one gets each conversation"(host) {
    const hosts = [host, await host.another(), await host.another()];
    const ids = [..."abcdefgh"];
    for (const id of ids) await host.post(id, "1");
    const claimed = await Promise.all(hosts.map((one) => one.claimedIds({ toRun: 8, ids })));
    assert.deepEqual(claimed.flat().sort(), ids);
  },

  async "the next owner gets the last state and what has no result, and the last owner is fenced out"(host, store) {
    const [other, first] = [await host.another(), await host.own("c", "1", "2")];
    const epochs = [first.epoch];
    assert.equal(first.state, undefined);
    await commit(first, { state: { step: 1 }, results: [done("1")] }, { runAt: 1 });
    epochs.push(first.epoch);
    assert.deepEqual(await other.claim({ toRun: 1, ids: ["c"] }), []);
    await first.release();
    const second = await other.until(async () => (await other.claim({ toRun: 1 }))[0]);
    assert.deepEqual({ state: second.state, inbox: await tokensIn(second) }, { state: { step: 1 }, inbox: ["2"] });
    assert.ok(first.epoch > Number(epochs[0]) && second.epoch > first.epoch, "The epoch did not rise.");

    const stale = {
      state: { step: 0 },
      summary: { activity: "idle" as const, held: [], seen: 0 },
      results: [done("2")],
    };
    await assert.rejects(first.commit(stale), { code: "store_conflict" });
    assert.throws(() => first.check(), { code: "store_conflict" });
    await first.release();
    assert.deepEqual(await host.claim({ toRun: 1 }), []);
    assert.deepEqual((await store.conversation("c"))?.stored, { step: 1 });
    assert.deepEqual(await tokensIn(second), ["2"]);
  },

  async "a host that leaves loses its claims to the others"(host) {
    const other = await host.another();
    const claim = await other.own("c", "1");
    await other.member.leave();
    assert.equal(claim.signal.aborted, true);
    assert.deepEqual(await other.claim({ toRun: 1 }), []);
    assert.deepEqual(await tokensIn(await host.until(async () => (await host.claim({ toRun: 1 }))[0])), ["1"]);
  },

  async "a commit that fails changes nothing, and ends the claim"(host, store) {
    const claim = await host.own("c", "1");
    const records = [{ kind: "entry", name: "", index: 0, value: 1n }];
    await assert.rejects(commit(claim, { results: [done("1")], records }));
    assert.equal(claim.signal.aborted, true);
    await claim.release();
    assert.equal((await store.conversation("c"))?.stored, undefined);
    assert.deepEqual(await tokensIn(await host.until(async () => (await host.claim({ toRun: 1 }))[0])), ["1"]);
  },

  async "conversations are claimed as their summaries say, the longest due first"(host) {
    const summaries = {
      idle: {},
      later: { runAt: LATER },
      new: { runAt: 2 },
      old: { runAt: 1 },
      reply: { deliverAt: 1 },
    };
    for (const [id, summary] of Object.entries(summaries)) {
      const claim = await host.own(id, "1");
      await commit(claim, {}, summary);
      await claim.release();
    }
    assert.deepEqual(await host.claimedIds({ ids: Object.keys(summaries) }), []);
    assert.deepEqual(await host.claimedIds({ toRun: 1 }), ["old"]);
    assert.deepEqual(await host.claimedIds({ toRun: 9 }), ["new"]);
    assert.deepEqual(await host.claimedIds({ toDeliver: 9 }), ["reply"]);
    await host.post("later", "2");
    assert.deepEqual(await host.claimedIds({ toRun: 9 }), ["later"]);
  },

  async "a command that the owner has not read keeps the conversation due"(host) {
    const claim = await host.own("c", "1");
    const seen = (await claim.inbox(0))[0]?.position ?? 0;
    await host.post("c", "2");
    await commit(claim, { results: [done("1")] }, { seen });
    await claim.release();
    assert.deepEqual(await host.claimedIds({ toRun: 1 }), ["c"]);
  },

  async "an owner that finds no command does not make those that were read before count as new"(host) {
    const first = await host.own("c", "1");
    await commit(first, { results: [done("1")] }, { deliverAt: 0 });
    await first.release();
    const [second] = await host.claim({ toDeliver: 1 });
    assert.ok(second);
    await commit(second, {}, { seen: 0 });
    await second.release();
    assert.deepEqual(await host.claimedIds({ toRun: 1, ids: ["c"] }), []);
  },

  async "hosts hear of commands, and of work that falls due"(host) {
    const other = await host.another();
    const posted = host.until(async () => (await host.claim({ toRun: 1 }))[0]);
    await other.post("c", "1");
    const claim = await posted;
    host.heard.clear();
    await other.post("c", "2");
    await host.until(() => host.heard.has(claim));

    const deliverAt = Date.now() + 100;
    await commit(claim, {}, { deliverAt });
    await claim.release();
    await other.until(async () => (await other.claim({ toDeliver: 1 }))[0]);
    assert.ok(Date.now() >= deliverAt, "It was claimed before its time.");
  },

  async "hosts see what the others announce, until those leave"(host) {
    const other = await host.another();
    host.member.announce("own");
    for (const note of [{ room: 1 }, { room: 0 }]) {
      other.member.announce(note);
      await host.until(() => JSON.stringify(host.member.peers) === JSON.stringify([note]));
    }
    await other.member.leave();
    await host.until(() => host.member.peers.length === 0);
  },
};
