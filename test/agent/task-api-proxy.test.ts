import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, createServer as createFront } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { serveConnection } from "../../src/agent/task-api/proxy.ts";

async function portOf(server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

test("an upgrade announces no body, as the next request on its connection may be another task's", async () => {
  const server = createServer(({ headers }, reply) => reply.end(JSON.stringify(headers)));
  onTestFinished(() => server.closeAllConnections());
  const destination = { server: `http://127.0.0.1:${await portOf(server)}`, region: null };
  const port = await portOf(createFront((socket) => serveConnection(destination, socket)));

  const headers = { "x-nomad-token": "t", connection: "Upgrade, Other", upgrade: "websocket", "content-length": "9" };
  const sent = request({ host: "127.0.0.1", port, path: "/v1/jobs", headers, agent: false }).end();
  const seen = JSON.parse(await text((await once(sent, "response"))[0]));
  expect(seen).toMatchObject({ "x-nomad-token": "t", connection: "Upgrade", upgrade: "websocket" });
  expect(seen["content-length"]).toBeUndefined();
});
