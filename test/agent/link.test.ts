import { EventEmitter } from "node:events";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ControlError } from "../../src/agent/control/client.ts";
import { Link } from "../../src/agent/control/link.ts";
import { HollowNode } from "../../src/agent/fleet/hollow-node.ts";
import { pollTimeoutMs } from "../../src/model/protocol/poll.ts";
import { PING, PONG, readMessage, writeMessage } from "../../src/model/protocol/socket.ts";

const TTL_MS = 60_000;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A node that polls without end. Each socket answers only its first calls, and HTTP answers after half a TTL. */
function pollThrough({ opensAfterMs = 0, pongs = Infinity, answers = 1, httpWorks = true }) {
  const seen = { sockets: 0, posts: 0, failures: 0 };
  const openSocket = () => {
    seen.sockets++;
    const left = { pongs, answers };
    const socket = new EventEmitter();
    const say = (text) => setTimeout(() => socket.emit("message", text), 1);
    const send = (text) => {
      if (text === PING && left.pongs-- > 0) say(PONG);
      if (text !== PING && left.answers-- > 0) say(writeMessage(readMessage(text).id, 200, "{}"));
    };
    if (opensAfterMs < Infinity) setTimeout(() => socket.emit("open"), opensAfterMs);
    return Object.assign(socket, { send, terminate: () => {} });
  };
  const post = (_path, _body, { timeoutMs }) => {
    seen.posts++;
    return new Promise((resolve, reject) =>
      httpWorks ? setTimeout(resolve, TTL_MS / 2) : setTimeout(reject, timeoutMs),
    );
  };
  const link = new Link({ nodeId: "n", transport: "auto", client: { openSocket, post }, fellBack: () => {} });
  const poll = () =>
    link.poll({}, { renewed: () => {} }).then(poll, () => {
      seen.failures++;
      poll();
    });
  poll();
  return seen;
}

test("a region that is too slow to renew polls does not drive its nodes to HTTP", async () => {
  const seen = pollThrough({});
  await vi.advanceTimersByTimeAsync(10 * TTL_MS);
  expect(seen.sockets).toBeGreaterThan(10);
  expect(seen.posts).toBe(0);
});

test.each([{ pongs: 1 }, { answers: 0 }])("a path that passes only %j does", async (path) => {
  const seen = pollThrough(path);
  await vi.advanceTimersByTimeAsync(2 * TTL_MS);
  expect([seen.sockets, seen.posts]).toEqual([3, 1]);
});

test("a socket that takes half a TTL to open is used", async () => {
  const seen = pollThrough({ opensAfterMs: TTL_MS / 2, answers: Infinity });
  await vi.advanceTimersByTimeAsync(TTL_MS / 12 + TTL_MS / 2 + 100);
  expect(seen).toEqual({ sockets: 1, posts: 1, failures: 0 });
});

test("a node that is cut off as it tries a socket knows it as soon as one that does not", async () => {
  const seen = pollThrough({ opensAfterMs: Infinity, httpWorks: false });
  await vi.advanceTimersByTimeAsync(pollTimeoutMs(TTL_MS));
  expect(seen.failures).toBe(1);
});

test("a hollow node registers again after a 429, and not after a refusal", async () => {
  vi.useRealTimers();
  const statuses = [429, 403];
  const post = () => Promise.reject(new ControlError(statuses.shift(), ""));
  const link = new Link({ nodeId: "n", transport: "http", client: { post, joinHeaders: () => ({}) } });
  await expect(new HollowNode(link, { id: "n" }, () => {}).register()).rejects.toMatchObject({ status: 403 });
});
