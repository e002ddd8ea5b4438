import { isIP } from "node:net";
import { type NetworkInterfaceInfo, networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";

function preferred(addresses: NetworkInterfaceInfo[]): string | undefined {
  return (addresses.find(({ family }) => family === "IPv4") ?? addresses[0])?.address;
}

function addressesOf(interfaceName: string): NetworkInterfaceInfo[] {
  return new Map(Object.entries(networkInterfaces())).get(interfaceName) ?? [];
}

/** Takes an address, or the name of an interface. */
export function findAddress(written: string): string | undefined {
  return isIP(written) === 0 ? preferred(addressesOf(written)) : written;
}

/** One of this machine's addresses in a range, on the named interface or on any. */
export function findAddressIn(cidr: string, interfaceName: string | undefined): string | undefined {
  const range = ipaddr.parseCIDR(cidr);
  const names = interfaceName === undefined ? Object.keys(networkInterfaces()) : [interfaceName];
  const inRange = names.flatMap(addressesOf).filter(({ address }) => {
    const parsed = ipaddr.parse(address);
    return parsed.kind() === range[0].kind() && parsed.match(range);
  });
  return preferred(inRange);
}
