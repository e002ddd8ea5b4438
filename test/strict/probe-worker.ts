import { DurableObject } from "cloudflare:workers";

// Stands in for Drover's Worker, to walk into each limit on purpose.

async function query({ DB }, { sql = "SELECT 1", values = [], times = 1, batch = 1 }) {
  for (let sent = 0; sent < times; sent++) await DB.batch(Array(batch).fill(DB.prepare(sql).bind(...values)));
}

export class Region extends DurableObject {
  #instance = crypto.randomUUID();

  instance() {
    return this.#instance;
  }

  query(order) {
    return query(this.env, order);
  }

  text(length: number) {
    return "x".repeat(length);
  }

  fetch() {
    const [theirs, ours] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(ours);
    return new Response(null, { status: 101, webSocket: theirs });
  }

  webSocketMessage(socket: WebSocket, message: string) {
    socket.send(`heard ${message}`);
  }
}

export class Keyring extends DurableObject {}
export class Relay extends DurableObject {}

const clocks = () => [Date.now(), performance.now(), Date.parse(new Date().toISOString())];

const probes = {
  query,
  rows: (env, { sql }) => env.DB.prepare(sql).raw(),
  async call(env, { method, given, times = 1 }) {
    const results = [];
    for (let sent = 0; sent < times; sent++) results.push(await env.REGION.getByName("probe")[method](given));
    return results.map((result) => result?.slice(0, 40));
  },
  async together(env, { count }) {
    const beganMs = Date.now();
    await Promise.all(Array.from({ length: count }, () => query(env, {})));
    return Date.now() - beganMs;
  },
  async clock(env) {
    const before = clocks();
    let sum = 0;
    for (let step = 0; step < 30_000_000; step++) sum += Math.sqrt(step);
    await Promise.resolve(sum);
    const afterWork = clocks();
    await query(env, {});
    const afterQuery = clocks();
    await new Promise((resolve) => setTimeout(resolve, 5));
    return { before, afterWork, afterQuery, afterTimer: clocks() };
  },
};

export default {
  async fetch(request: Request, env) {
    if (request.headers.has("Upgrade")) return env.REGION.getByName("probe").fetch(request);
    try {
      const probe = probes[new URL(request.url).pathname.slice(1)];
      return Response.json({ value: await probe(env, await request.json()) });
    } catch (error) {
      return Response.json({ error: error.message, overloaded: error.overloaded });
    }
  },
};
