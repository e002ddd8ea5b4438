import { isIPv4 } from "node:net";
import { networkInterfaces } from "node:os";
import { InvalidArgumentError } from "commander";
import type { DnsSettings } from "../../agent/dns/settings.ts";
import { Failure } from "../failure.ts";
import type { AgentOptions } from "./options.ts";

const HIGHEST_PORT = 65_535;

function isOwn(host: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  return isIPv4(host) && (host.startsWith("127.") || own.includes(host));
}

/** A DNS server's job often forwards to Consul at the node's address. There, too, only the machine is answered. */
export function dnsListenAddress(text: string): { host: string; port: number } {
  const [, host = "", port = "0"] = /^([\d.]+):(\d+)$/.exec(text) ?? [];
  if (isOwn(host) && Number(port) > 0 && Number(port) <= HIGHEST_PORT) return { host, port: Number(port) };
  throw new InvalidArgumentError(
    "Give a loopback address, or another IPv4 address of this machine, and a port, such as 127.0.0.1:8600.",
  );
}

export function dnsSettingsOf({ disableTaskDns, dnsListen, dnsNamespace }: AgentOptions): DnsSettings {
  if (dnsNamespace !== undefined && dnsListen === undefined) {
    throw new Failure(
      "--dns-namespace says what --dns-listen serves; give that too. A task looks up its own namespace.",
    );
  }
  const machine = dnsListen === undefined ? null : { ...dnsListen, namespace: dnsNamespace ?? "default" };
  return { servesTasks: !disableTaskDns, machine };
}
