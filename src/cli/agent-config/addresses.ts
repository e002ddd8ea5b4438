import { isIP } from "node:net";
import { type NetworkInterfaceInfo, networkInterfaces } from "node:os";

export function preferred(addresses: NetworkInterfaceInfo[]): string | undefined {
  return (addresses.find(({ family }) => family === "IPv4") ?? addresses[0])?.address;
}

export function addressesOf(interfaceName: string): NetworkInterfaceInfo[] {
  return new Map(Object.entries(networkInterfaces())).get(interfaceName) ?? [];
}

/** Takes an address, or the name of an interface. */
export function findAddress(written: string): string | undefined {
  return isIP(written) === 0 ? preferred(addressesOf(written)) : written;
}
