import { NOMAD_VERSION } from "../../model/nomad-version.ts";
import type { Member } from "../../model/replies/status.ts";
import { allow } from "../auth/allow.ts";
import { type Call, type Route, route } from "../kit/route.ts";

const SERVER_NAME = "drover";
const DATACENTER = "edge";

function addressOf({ request }: Call): { host: string; port: number } {
  const { hostname, port, protocol } = new URL(request.url);
  return { host: hostname, port: Number(port || (protocol === "https:" ? 443 : 80)) };
}

/** A region is its own leader, and is one only if it answers. */
async function leaderOf(call: Call): Promise<string> {
  await call.region.counters();
  const { host, port } = addressOf(call);
  return `${host}:${port}`;
}

/** Each region appears as one server. */
function memberOf(call: Call, region: string): Member {
  const { host, port } = addressOf(call);
  return {
    Name: `${SERVER_NAME}.${region}`,
    Addr: host.replace(/^\[|\]$/g, ""),
    Port: port,
    Status: "alive",
    Tags: { role: "nomad", region, dc: DATACENTER, build: NOMAD_VERSION, port: String(port) },
  };
}

export const statusRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/status/leader",
    summary: "Give the server's address",
    permission: allow.anyToken,
    handle: leaderOf,
  }),
  route({
    method: "GET",
    path: "/v1/status/peers",
    summary: "Give the server's address, as a list",
    permission: allow.anyToken,
    handle: async (call) => [await leaderOf(call)],
  }),
  route({
    method: "GET",
    path: "/v1/regions",
    summary: "List regions",
    permission: allow.anyToken,
    handle: ({ env }) => env.REGIONS.map((region) => region.name).sort(),
  }),
  route({
    method: "GET",
    path: "/v1/agent/health",
    summary: "Check that the region answers",
    permission: allow.anyone,
    async handle({ region }) {
      await region.counters();
      return { server: { ok: true, message: "ok" } };
    },
  }),
  route({
    method: "GET",
    path: "/v1/agent/members",
    summary: "List regions, as servers",
    permission: allow.node("read"),
    handle: (call) => ({
      ServerName: SERVER_NAME,
      ServerRegion: call.region.name,
      ServerDC: DATACENTER,
      Members: call.env.REGIONS.map(({ name }) => memberOf(call, name)),
    }),
  }),
  route({
    method: "GET",
    path: "/v1/agent/self",
    summary: "Describe the server",
    permission: allow.agent("read"),
    handle: (call) => ({
      config: {
        Region: call.region.name,
        Datacenter: DATACENTER,
        NodeName: SERVER_NAME,
        Version: { Version: NOMAD_VERSION },
        Server: { Enabled: true },
        Client: { Enabled: false },
        UI: { ShowCLIHints: false },
      },
      member: memberOf(call, call.region.name),
      stats: { nomad: { server: "true", leader: "true", known_regions: String(call.env.REGIONS.length) } },
    }),
  }),
];
