import { randomUUID } from "node:crypto";
import { connect } from "node:net";
import { decodeMultiStream, encode } from "@msgpack/msgpack";
import type { HollowNode } from "../rig/workloads.ts";
import { LOOPBACK } from "./agent-config.ts";

/** The first byte on Nomad's RPC port says what the connection is for. */
const PLAIN_RPC = Uint8Array.of(1);
const CONNECTIONS = 32;

/** Registers nodes as Nomad's own clients would. Nothing more is heard from them. */
export async function registerNodes(rpcPort: number, nodes: readonly HollowNode[]): Promise<void> {
  const waiting = nodes.values();
  await Promise.all(Array.from({ length: CONNECTIONS }, () => registerEach(rpcPort, waiting)));
}

/** A call and its reply are each a header and a body. */
async function registerEach(rpcPort: number, waiting: Iterable<HollowNode>): Promise<void> {
  const socket = connect(rpcPort, LOOPBACK).setNoDelay();
  const replies = decodeMultiStream(socket);
  socket.write(PLAIN_RPC);
  try {
    for (const node of waiting) {
      const call = [{ ServiceMethod: "Node.Register" }, { Region: "global", Node: nomadNode(node) }];
      socket.write(Buffer.concat(call.map((part) => encode(part))));
      const header = (await replies.next()).value as { Error: string } | undefined;
      if (header?.Error !== "") throw new Error(`Nomad refused node ${node.name}: ${header?.Error ?? "no reply"}`);
      await replies.next();
    }
  } finally {
    socket.destroy();
  }
}

function nomadNode({ name, datacenter, meta, cpu, memory }: HollowNode): object {
  const network = { Mode: "host", Device: "lo" };
  return {
    ID: randomUUID(),
    SecretID: randomUUID(),
    Name: name,
    Datacenter: datacenter,
    NodePool: "default",
    Status: "ready",
    Meta: meta,
    Attributes: {
      "driver.raw_exec": "1",
      "kernel.name": "linux",
      "nomad.service_discovery": "true",
      "nomad.version": "1.11.3",
    },
    Drivers: { raw_exec: { Detected: true, Healthy: true } },
    ReservedResources: {},
    NodeResources: {
      Cpu: { CpuShares: cpu, TotalCpuCores: 1, ReservableCpuCores: [0] },
      Memory: { MemoryMB: memory },
      Disk: { DiskMB: 1_000_000 },
      Networks: [{ ...network, IP: LOOPBACK, CIDR: `${LOOPBACK}/32`, MBits: 1000 }],
      NodeNetworks: [{ ...network, Speed: 1000, Addresses: [{ Alias: "default", Family: "ipv4", Address: LOOPBACK }] }],
    },
  };
}
