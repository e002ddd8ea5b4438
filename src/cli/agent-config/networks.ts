import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";
import { renderSockaddr } from "../../agent/template/functions/sockaddr.ts";
import { HclError, quote, ValueError } from "../../hcl/error.ts";
import { asString, mismatch, type Value } from "../../hcl/values/value.ts";
import { messageOf } from "../../model/error-message.ts";
import { addressesOf, findAddress, preferred } from "./addresses.ts";
import { each, fieldsOf, option, type Setting, type Settings, unused } from "./settings.ts";
import { asPort, asPorts } from "./values.ts";

/** A name, or a go-sockaddr template that gives one. */
function asInterface(value: Value): string | undefined {
  const text = asString(value);
  if (text === "") return undefined;
  try {
    return renderSockaddr(text).trim();
  } catch (error) {
    throw new ValueError(`${messageOf(error)}.`);
  }
}

function asInterfaceWithAddress(value: Value): string | undefined {
  const name = asInterface(value);
  if (name === undefined || findAddress(name) !== undefined) return name;
  throw new ValueError(`This machine has no interface ${quote(name)} with an address.`);
}

function asCidr(value: Value): string | undefined {
  const text = asString(value);
  if (text !== "" && !ipaddr.isValidCIDR(text)) throw mismatch('a range such as "10.0.0.0/8"', value);
  return text || undefined;
}

/** One of this machine's addresses in a range, on the named interface or on any. */
function findAddressIn(cidr: string, interfaceName: string | undefined): string | undefined {
  const range = ipaddr.parseCIDR(cidr);
  const names = interfaceName === undefined ? Object.keys(networkInterfaces()) : [interfaceName];
  const inRange = names.flatMap(addressesOf).filter(({ address }) => {
    const parsed = ipaddr.parse(address);
    return parsed.kind() === range[0].kind() && parsed.match(range);
  });
  return preferred(inRange);
}

/** One file may serve machines that lack some of its networks. */
const hostNetwork: Setting = (written, reading) => {
  const fields = fieldsOf(written, reading, { cidr: asCidr, interface: asInterface, reserved_ports: asPorts });
  if (fields.cidr === undefined && fields.interface === undefined) {
    throw new HclError(written.at, `${written.path} needs a cidr or an interface.`);
  }
  const address = fields.cidr ? findAddressIn(fields.cidr, fields.interface) : findAddress(fields.interface ?? "");
  if (address === undefined) return unused("This machine has no address there.")(written, reading);
  const { options } = reading;
  options.hostNetwork = { ...options.hostNetwork, [written.name]: address };
  options.networkReservedPorts = { ...options.networkReservedPorts, [written.name]: fields.reserved_ports ?? [] };
};

/** The settings of `client` that concern addresses and ports. */
export const NETWORKS: Settings = {
  network_interface: option("address", asInterfaceWithAddress),
  host_network: each(hostNetwork),
  min_dynamic_port: option("minDynamicPort", asPort),
  max_dynamic_port: option("maxDynamicPort", asPort),
};
