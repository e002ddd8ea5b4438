import { isIP } from "node:net";
import type { Answer } from "dns-packet";
import ipaddr from "ipaddr.js";
import { LOOPBACK } from "../../../model/job/sidecars.ts";
import type { NodeSummary } from "../../../model/protocol/lookup.ts";
import { isUp, type ServiceRegistration } from "../../../model/service-registration.ts";
import type { ConsulApiPlace, Listener } from "../messages.ts";
import type { Subject } from "./names.ts";

/** As Consul's: an instance that fails must not live on in a cache. */
const TTL = 0;
const HOSTNAME = /^(?=.{1,253}$)[\w-]{1,63}(\.[\w-]{1,63})*$/;

export interface Asked {
  /** As it was written. */
  readonly name: string;
  readonly type: string;
  readonly domain: string;
}

/** What a name that exists has of the type that was asked for, which may be nothing. */
export interface Records {
  readonly answers: Answer[];
  readonly additionals: Answer[];
}

type Instance = Pick<
  ServiceRegistration,
  "address" | "port" | "tags" | "datacenter" | "healthy" | "warning" | "restart"
>;

/** A namespace's services, by their names in lower case. */
export type Services = ReadonlyMap<string, readonly Instance[]>;

export function authorityOf(domain: string): Answer {
  const timers = { serial: 1, refresh: 3600, retry: 600, expire: 86_400, minimum: TTL };
  const data = { mname: `ns.${domain}`, rname: `hostmaster.${domain}`, ...timers };
  return { type: "SOA", name: domain, ttl: TTL, data };
}

function isSame(written: string, wanted: string | undefined): boolean {
  return !wanted || written.toLowerCase() === wanted;
}

function shuffled<Item>(items: readonly Item[]): Item[] {
  const ranked = items.map((item) => ({ item, rank: Math.random() }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
}

function addressRecords({ name, type }: Pick<Asked, "name" | "type">, addresses: readonly string[]): Answer[] {
  const records = [...new Set(addresses)]
    .filter((address) => isIP(address) !== 0)
    .map((data): Answer => ({ type: isIP(data) === 4 ? "A" : "AAAA", name, ttl: TTL, data }));
  return records.filter((record) => type === "ANY" || record.type === type);
}

/** A name can be an alias of only one other, and then has no addresses of its own. */
function hostRecords(asked: Asked, hosts: readonly string[]): Records {
  const alias = hosts.some((host) => isIP(host) !== 0) ? undefined : hosts.find((host) => HOSTNAME.test(host));
  if (alias === undefined) return { answers: addressRecords(asked, hosts), additionals: [] };
  return { answers: [{ type: "CNAME", name: asked.name, ttl: TTL, data: alias }], additionals: [] };
}

function hostOf({ address }: Pick<Instance, "address">): string {
  return address.replace(/\.$/, "");
}

/** An SRV record can only point at a name, so an address is spelled as one. */
function targetOf(instance: Instance, domain: string): string {
  const { address, datacenter } = instance;
  if (isIP(address) === 0) return hostOf(instance);
  const hex = Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex");
  return /^[\w-]{1,63}$/.test(datacenter) ? `${hex}.addr.${datacenter}.${domain}` : `${hex}.addr.${domain}`;
}

function portRecords({ name, domain }: Asked, instances: readonly Instance[]): Records {
  const answers = new Map<string, Answer>();
  const additionals = new Map<string, Answer[]>();
  for (const instance of instances) {
    const { address, port } = instance;
    const target = targetOf(instance, domain);
    if (!HOSTNAME.test(target)) continue;
    answers.set(`${target}:${port}`, { type: "SRV", name, ttl: TTL, data: { priority: 1, weight: 1, port, target } });
    additionals.set(target, addressRecords({ name: target, type: "ANY" }, [address]));
  }
  return { answers: [...answers.values()], additionals: [...additionals.values()].flat() };
}

/** These give null if there is no such name. */
export function serviceRecords(
  asked: Asked,
  { readings, datacenter }: Extract<Subject, { kind: "service" }>,
  services: Services,
): Records | null {
  for (const { service, tag } of readings) {
    const chosen = (services.get(service) ?? [])
      .filter((instance) => isUp(instance) && isSame(instance.datacenter, datacenter))
      .filter(({ tags }) => !tag || tags.some((each) => isSame(each, tag)));
    if (chosen.length === 0) continue;
    const instances = shuffled(chosen);
    return asked.type === "SRV" ? portRecords(asked, instances) : hostRecords(asked, instances.map(hostOf));
  }
  return null;
}

/** Jobs find Consul itself as the service `consul`. Here that is the node's catalogue, if the asker can reach it. */
export function consulRecords(
  asked: Asked,
  subject: Extract<Subject, { kind: "service" }>,
  { addresses, port }: ConsulApiPlace,
  { kind }: Listener,
): Records | null {
  const outer = addresses.find((address) => ipaddr.parse(address).range() !== "loopback");
  const address = { node: LOOPBACK, bridge: outer, machine: outer ?? LOOPBACK }[kind];
  if (address === undefined) return null;
  const instance = { address, port, tags: [], datacenter: subject.datacenter ?? "", healthy: true };
  return serviceRecords(asked, subject, new Map([["consul", [instance]]]));
}

export function nodeRecords(
  asked: Asked,
  { node, datacenter }: Extract<Subject, { kind: "node" }>,
  nodes: readonly NodeSummary[],
): Records | null {
  const named = nodes.filter((each) => isSame(each.name, node) && isSame(each.datacenter, datacenter));
  return named.length === 0 ? null : hostRecords(asked, named.map(hostOf));
}

export function spelledRecords(asked: Asked, hex: string): Records | null {
  if (!/^([\da-f]{8}|[\da-f]{32})$/.test(hex)) return null;
  return hostRecords(asked, [ipaddr.fromByteArray([...Buffer.from(hex, "hex")]).toString()]);
}
