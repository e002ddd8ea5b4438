import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { allocationOnce, MS } from "./sketches.ts";

/** Passes an agent's requests on, and tells it to take its time over reconnecting, as a very large region would. */
async function startProxy(target: string) {
  const proxy = { url: "", polls: 0, hasSlowedIt: false, cut: () => server.closeAllConnections() };
  const server = createServer(async (request, reply) => {
    if (request.url?.includes("/poll")) proxy.polls++;
    try {
      const answer = await fetch(target + request.url, { method: request.method, body: await text(request) });
      const said = await answer.text();
      const body = said.replace(/"reconnectWithinMs":\d+/, '"reconnectWithinMs":3600000');
      proxy.hasSlowedIt ||= body !== said;
      reply.writeHead(answer.status).end(body);
    } catch {
      reply.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${server.address().port}`;
  return proxy;
}

test("the wait to reconnect ends before stop_on_client_after would stop a group", async () => {
  const cluster = await Cluster.start();
  onTestFinished(() => cluster.stop());
  const proxy = await startProxy(cluster.url);
  await cluster.startAgent({ name: "a", args: ["--server", proxy.url] });
  await cluster.submit({ group: { Disconnect: { StopOnClientAfter: 10_000 * MS } } });
  const running = await cluster.runsOn(["a"]);
  await allocationOnce(cluster, "app", "running");

  const { polls, hasSlowedIt } = proxy;
  expect(hasSlowedIt).toBe(true);
  proxy.cut();
  await until("it has been answered, and polls again", () => proxy.polls >= polls + 2);
  expect(cluster.running()).toEqual(running);
});
