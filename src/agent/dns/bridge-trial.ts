// A firewall that keeps bridges from the resolver would leave containers with no DNS at all. So the way is tried first.
import { runProgram } from "../machine/run-program.ts";
import { BRIDGE_RANGE, type ResolverAddresses } from "./addresses.ts";
import { SYSTEM_ENV } from "./resolver-link.ts";

const TIMEOUT_MS = 20_000;
const UNANSWERED = 99;

/** The pair of interfaces goes with the namespace. */
const IN_NEW_NETWORK = `set -e
ip link add trial type veth peer name "$OUTER" netns "$AGENT"
nsenter --target "$AGENT" --net sh -ec 'ip link set "$OUTER" up; ip route replace "$TRIAL/32" dev "$OUTER"'
ip address add "$TRIAL/32" dev trial
ip link set trial up
ip route add "$RESOLVER/32" dev trial
exec "$@"`;

/** Any answer will do, even a refusal. */
const ASK = `const resolver = new dns.Resolver({ timeout: 500, tries: 3 });
resolver.setServers([process.env.RESOLVER]);
resolver.resolveSoa("drover", (error) => process.exit(/ETIMEOUT|ECONNREFUSED/.test(error?.code) ? ${UNANSWERED} : 0));`;

/** Asks the resolver from a network namespace of its own, as a container would. Gives the obstacle, if there is one. */
export async function tryBridge({ bridge, trial }: ResolverAddresses): Promise<string | null> {
  const names = { OUTER: `dns${Date.now() % 1e6}${process.pid % 1e5}`, AGENT: String(process.pid) };
  const env = { ...SYSTEM_ENV, ...names, TRIAL: trial, RESOLVER: bridge };
  const command = ["--net", "sh", "-c", IN_NEW_NETWORK, "sh", process.execPath, "-e", ASK];
  const { exitCode, stderr } = await runProgram("unshare", command, { env, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (exitCode === 0) return null;
  if (exitCode !== UNANSWERED) return `cannot try whether a bridge reaches the resolver: ${stderr.trim()}`;
  return `a bridge cannot reach ${bridge}; let the firewall accept port 53, UDP and TCP, to ${BRIDGE_RANGE}`;
}
