import { isIPv4 } from "node:net";
import { InvalidArgumentError } from "commander";
import type { DnsSettings } from "../../agent/dns/settings.ts";
import { Failure } from "../failure.ts";
import type { AgentOptions } from "./options.ts";

const HIGHEST_PORT = 65_535;

/** Whoever reaches it is answered, so it can only be on the loopback. */
export function dnsListenAddress(text: string): { host: string; port: number } {
  const [, host = "", port = "0"] = /^(127\.[\d.]+):(\d+)$/.exec(text) ?? [];
  if (isIPv4(host) && Number(port) > 0 && Number(port) <= HIGHEST_PORT) return { host, port: Number(port) };
  throw new InvalidArgumentError("Give a loopback address and a port, such as 127.0.0.1:8600.");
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
