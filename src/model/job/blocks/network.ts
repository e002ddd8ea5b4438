import type * as z from "zod";
import { block, flag, integer, listOf, oneOf, orNull, requiredText, text, textList } from "./fields.ts";

const MAX_PORT = 65_535;

const portSchema = block({
  Label: requiredText,
  Value: integer(0, MAX_PORT).default(0),
  /** The port inside the network namespace. With 0 or -1 it is the same as on the host. */
  To: integer(-1, MAX_PORT).default(0),
  HostNetwork: requiredText.default("default"),
  IgnoreCollision: flag,
});

const dnsSchema = block({ Servers: textList, Searches: textList, Options: textList });

const modeSchema = requiredText
  .refine((mode) => !mode.startsWith("cni/"), "CNI networks are not supported")
  .pipe(oneOf("host", "bridge", "none"));

const CHOSEN_BY_NODE = "cannot be set in a job; choose an address with a port's host_network";

export const networkSchema = block(
  {
    Mode: modeSchema.default("host"),
    Hostname: text,
    DNS: orNull(dnsSchema),
    ReservedPorts: listOf(portSchema),
    DynamicPorts: listOf(portSchema),
    MBits: integer(0).default(0),
  },
  {
    refused: {
      CNI: "CNI arguments are not supported",
      Device: CHOSEN_BY_NODE,
      CIDR: CHOSEN_BY_NODE,
      IP: CHOSEN_BY_NODE,
    },
  },
);

export type Port = z.output<typeof portSchema>;
export type DnsConfig = z.output<typeof dnsSchema>;
export type Network = z.output<typeof networkSchema>;
