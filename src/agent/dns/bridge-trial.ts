// A firewall that keeps bridges from the resolver would leave containers with no DNS at all. So the way is tried first.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { messageOf } from "../../model/error-message.ts";
import { runProgram } from "../machine/run-program.ts";
import { BRIDGE_RANGE, type ResolverAddresses } from "./addresses.ts";
import { DNS_PORT, SPARE_PORT } from "./messages.ts";
import { SYSTEM_ENV } from "./resolver-link.ts";

const TIMEOUT_MS = 20_000;
const UNANSWERED = 99;
/** In the third byte of a message. */
const IS_REPLY = 0x80;

/** The pair of interfaces goes with the namespace. */
const IN_NEW_NETWORK = `set -e
ip link add trial type veth peer name "$OUTER" netns "$AGENT"
nsenter --target "$AGENT" --net sh -ec 'ip link set "$OUTER" up; ip route replace "$TRIAL/32" dev "$OUTER"'
ip address add "$TRIAL/32" dev trial
ip link set trial up
ip route add "$RESOLVER/32" dev trial
exec "$@"`;

/** Any answer will do, even a refusal. */
const ASK = `const resolver = new dns.Resolver({ timeout: 500, tries: 5 });
resolver.setServers([process.env.RESOLVER + ":" + process.env.PORT]);
resolver.resolveSoa("drover", (error) => process.exit(/ETIMEOUT|ECONNREFUSED/.test(error?.code) ? ${UNANSWERED} : 0));`;

function cannotTry(cause: unknown): string {
  return `cannot try whether a bridge reaches the resolver: ${messageOf(cause).trim()}`;
}

/** Asks from a network namespace of its own, as a container would. Gives the obstacle, if there is one. */
export async function tryBridge({ bridge, trial }: ResolverAddresses, port: number = DNS_PORT): Promise<string | null> {
  const names = { OUTER: `dns${Date.now() % 1e6}${process.pid % 1e5}`, AGENT: String(process.pid) };
  const env = { ...SYSTEM_ENV, ...names, TRIAL: trial, RESOLVER: bridge, PORT: String(port) };
  const command = ["--net", "sh", "-c", IN_NEW_NETWORK, "sh", process.execPath, "-e", ASK];
  try {
    const { exitCode, stderr } = await runProgram("unshare", command, { env, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (exitCode === 0) return null;
    if (exitCode !== UNANSWERED) return cannotTry(stderr);
  } catch (error) {
    return cannotTry(error);
  }
  const ports = `ports ${DNS_PORT} and ${SPARE_PORT}`;
  return `a bridge cannot reach ${bridge}; let the firewall accept ${ports}, UDP and TCP, to ${BRIDGE_RANGE}`;
}

/** Containers depend on the resolver, so the agent answers there itself before the resolver moves. */
export async function trySparePort(addresses: ResolverAddresses): Promise<string | null> {
  const standIn = createSocket("udp4", (query, { port, address }) => {
    query[2] = (query[2] ?? 0) | IS_REPLY;
    standIn.send(query, port, address, () => {});
  });
  try {
    const bound = once(standIn, "listening");
    standIn.bind(SPARE_PORT, addresses.bridge);
    await bound;
    return await tryBridge(addresses, SPARE_PORT);
  } catch (error) {
    return cannotTry(error);
  } finally {
    await new Promise<void>((closed) => standIn.close(closed));
  }
}
