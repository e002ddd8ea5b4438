import { existsSync } from "node:fs";
import { inNetwork, run } from "./programs.ts";

const CHAIN = "DROVER-CONNECT";
const JUMP = ["INPUT", "!", "-i", "lo", "-j", CHAIN];

/** Closes ports of a group's namespace to everything outside it. The node's own firewall is not touched. */
export async function closePorts(namespacePath: string, ports: readonly number[]): Promise<void> {
  if (ports.length === 0) return;
  const rules = ports.flatMap((port) => [
    `-A ${CHAIN} -p tcp --dport ${port} -j REJECT --reject-with tcp-reset`,
    `-A ${CHAIN} -p udp --dport ${port} -j REJECT`,
  ]);
  const input = ["*filter", `:${CHAIN} - [0:0]`, ...rules, "COMMIT", ""].join("\n");
  // Even on an IPv4 bridge, neighbours can reach each other's link-local IPv6 addresses.
  const programs = existsSync("/proc/net/if_inet6") ? ["iptables", "ip6tables"] : ["iptables"];
  for (const program of programs) {
    const jump = (verb: string): Promise<string> => run(inNetwork(namespacePath, program, "--wait", verb, ...JUMP));
    await run(inNetwork(namespacePath, `${program}-restore`, "--wait", "--noflush"), { input });
    await jump("--check").catch(() => jump("--insert"));
  }
}
