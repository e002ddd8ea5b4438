// A task can ask only port 53, and no program can have that on every address while the resolver has it on one.
// So a resolver that stands aside listens on another port, and has the kernel send its own addresses' queries there.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { DNS_PORT, type Listener, SPARE_PORT } from "../messages.ts";

const TIMEOUT_MS = 5000;
const MOST_COPIES = 10;

/** A table, and then a rule with its chain. */
type Rule = readonly [table: string, rule: string];
type Verb = "--check" | "--insert" | "--delete";

/** Gives what went wrong, if anything. */
export function runNetworkTool(program: "ip" | "iptables", args: readonly string[]): string | null {
  try {
    execFileSync(program, args, { stdio: "pipe", timeout: TIMEOUT_MS });
    return null;
  } catch (error) {
    const { code, stderr } = error as NodeJS.ErrnoException & { stderr?: Buffer };
    if (code === "ENOENT") return `there is no \`${program}\`; install ${program === "ip" ? "iproute2" : program}`;
    return stderr?.toString().trim() || String(error);
  }
}

function argumentsOf(verb: Verb, [table, rule]: Rule): string[] {
  return ["--wait", "--table", table, verb, ...rule.split(" ")];
}

function change(verb: Verb, rule: Rule): string | null {
  return runNetworkTool("iptables", argumentsOf(verb, rule));
}

function rulesOf({ kind, host }: Listener): { zone: Rule; tcp: Rule; udp: Rule } {
  const query = (protocol: string): string =>
    `${kind === "bridge" ? "PREROUTING" : "OUTPUT"} -d ${host} -p ${protocol} --dport ${DNS_PORT}`;
  const toSparePort = `-j DNAT --to-destination ${host}:${SPARE_PORT}`;
  return {
    // Without this, a socket that has asked before would keep its old way for as long as it goes on asking.
    zone: ["raw", `${query("udp")} -j CT --zone-orig ${SPARE_PORT}`],
    tcp: ["nat", `${query("tcp")} ${toSparePort}`],
    udp: ["nat", `${query("udp")} ${toSparePort}`],
  };
}

/** Only a node that has this needs iptables. It stays, as a saved firewall may bring the rules back at any boot. */
function markerOf({ kind }: Listener): string {
  return `${kind}.redirected`;
}

/** Lookups are answered while it waits, as for the lock of iptables. If that takes too long, the answer is no. */
export function isRedirectLost(listener: Listener): Promise<boolean> {
  return new Promise((resolve) => {
    const args = argumentsOf("--check", rulesOf(listener).udp);
    execFile("iptables", args, { timeout: TIMEOUT_MS }, (error) => resolve(error !== null && !error.killed));
  });
}

/** Does nothing if the rules are in place. */
export function addRedirect(listener: Listener): void {
  const { zone, tcp, udp } = rulesOf(listener);
  const add = (rule: Rule): string | null => change("--check", rule) && change("--insert", rule);
  if (change("--check", udp) === null) return;
  writeFileSync(markerOf(listener), "");
  const failure = add(tcp) ?? add(udp);
  if (failure !== null) throw new Error(failure);
  // It comes last, as a query in the new zone would keep its way too. A kernel without zones still serves new sockets.
  add(zone);
}

export function removeRedirect(listener: Listener): void {
  // The marker goes with a data directory that is deleted.
  if (listener.port !== SPARE_PORT && !existsSync(markerOf(listener))) return;
  for (const rule of Object.values(rulesOf(listener))) {
    // A firewall that restores its saved rules may have added a copy.
    for (let copy = 0; copy < MOST_COPIES; copy++) if (change("--delete", rule) !== null) break;
  }
}
