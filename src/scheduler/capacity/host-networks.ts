import type { NodeFacts } from "../../model/node.ts";
import { own } from "../../model/own.ts";
import { attributeReader } from "./attributes.ts";

/** The name that a port's `host_network` comes to on a node. Undefined if the node lacks something that it refers to. */
export function networkName(written: string, node: NodeFacts, region: string): string | undefined {
  if (!written.includes("${")) return written;
  // The references are at the odd places, and each reader of plain text gives that text.
  const parts = written.split(/(\$\{[^}]*\})/).map((part) => attributeReader(part, region)(node));
  return parts.includes(undefined) ? undefined : parts.join("");
}

/** Undefined if the node has no such network. Every node has `default`. */
export function networkAddress(written: string, node: NodeFacts, region: string): string | undefined {
  const name = networkName(written, node, region);
  if (name === undefined) return undefined;
  return own(node.hostNetworks, name) ?? (name === "default" ? node.address : undefined);
}
