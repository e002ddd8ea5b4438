import ipaddr from "ipaddr.js";
import { quote, ValueError } from "../error.ts";
import { asInteger, asString, type Value } from "../values/value.ts";
import { asIs, type FunctionTable, fixed, variadic } from "./define.ts";

const MAX_CIDR_LENGTH = 50;

interface Network {
  first: bigint;
  prefixBits: number;
  addressBits: number;
}

export const NETWORK_FUNCTIONS: FunctionTable = {
  cidrhost: fixed([asNetwork, asInteger], host),
  cidrnetmask: fixed([asNetwork], (network) =>
    formatAddress(2n ** BigInt(network.addressBits) - span(network), network),
  ),
  cidrsubnet: fixed([asNetwork, asInteger, asInteger], subnet),
  cidrsubnets: variadic(1, asIs, ([network = null, ...bits]) => subnets(asNetwork(network), bits.map(asInteger))),
};

function asNetwork(value: Value): Network {
  const text = asString(value);
  const isValid =
    text.length <= MAX_CIDR_LENGTH && (ipaddr.IPv4.isValidCIDRFourPartDecimal(text) || ipaddr.IPv6.isValidCIDR(text));
  if (!isValid) throw new ValueError(`${quote(text)} is not a network such as "10.0.0.0/16".`);
  const [address, prefixBits] = ipaddr.parseCIDR(text);
  const bytes = address.toByteArray();
  const first = bytes.reduce((total, byte) => total * 256n + BigInt(byte), 0n);
  const network = { first, prefixBits, addressBits: bytes.length * 8 };
  return { ...network, first: first - (first % span(network)) };
}

/** How many addresses the network has. */
function span({ prefixBits, addressBits }: Network): bigint {
  return 2n ** BigInt(addressBits - prefixBits);
}

function formatAddress(address: bigint, { addressBits }: Network): string {
  const shifts = Array.from({ length: addressBits / 8 }, (_, index) => BigInt(addressBits - 8 * (index + 1)));
  return ipaddr.fromByteArray(shifts.map((shift) => Number((address >> shift) & 255n))).toString();
}

function host(network: Network, number: number): string {
  const offset = BigInt(number) + (number < 0 ? span(network) : 0n);
  if (offset < 0 || offset >= span(network)) throw new ValueError(`A /${network.prefixBits} has no host ${number}.`);
  return formatAddress(network.first + offset, network);
}

function narrowed(network: Network, extraBits: number): Network {
  const prefixBits = network.prefixBits + extraBits;
  if (extraBits < 0 || prefixBits > network.addressBits) {
    throw new ValueError(`A /${network.prefixBits} cannot be extended by ${extraBits} bits.`);
  }
  return { ...network, prefixBits };
}

function formatSubnet(network: Network, inner: Network, offset: bigint): string {
  if (offset < 0 || offset >= span(network)) {
    throw new ValueError(`A /${network.prefixBits} has no room for this /${inner.prefixBits}.`);
  }
  return `${formatAddress(network.first + offset, network)}/${inner.prefixBits}`;
}

function subnet(network: Network, extraBits: number, number: number): string {
  const inner = narrowed(network, extraBits);
  return formatSubnet(network, inner, BigInt(number) * span(inner));
}

function subnets(network: Network, extraBits: number[]): string[] {
  let free = 0n;
  return extraBits.map((bits) => {
    const inner = narrowed(network, bits);
    const aligned = ((free + span(inner) - 1n) / span(inner)) * span(inner);
    free = aligned + span(inner);
    return formatSubnet(network, inner, aligned);
  });
}
