import type { NodeFingerprint } from "../../model/protocol/registration.ts";
import { ControlClient, ControlError, connectionPool } from "../control/client.ts";
import { Link, type Transport } from "../control/link.ts";
import { log } from "../log.ts";
import { HollowNode } from "./hollow-node.ts";
import { credentialOf } from "./node-list.ts";

/** Enough to fill the region's group commits. Thousands at once would time out, be sent again, and swamp it. */
const REPORTS_AT_ONCE = 512;
const REGISTRATIONS_AT_ONCE = 64;
const COMPLAIN_EVERY_MS = 10_000;

export interface Manner {
  readonly idle: boolean;
  readonly transport: Transport;
  /** How long batch work runs before it succeeds. */
  readonly finishAfterMs?: number;
}

/** Registers every node, and leaves each polling or, if `idle`, sending heartbeats. */
export async function startFleet(
  server: string,
  region: string | null,
  joinToken: string | null,
  nodes: readonly NodeFingerprint[],
  { idle, transport, finishAfterMs }: Manner,
): Promise<void> {
  const heldPool = await connectionPool(server);
  const briefPool = await connectionPool(server, REPORTS_AT_ONCE);
  let complainedAtMs = 0;
  function complain(message: string, error: unknown): void {
    if (Date.now() - complainedAtMs < COMPLAIN_EVERY_MS) return;
    complainedAtMs = Date.now();
    log(message, error);
  }
  function failed(error: unknown, failures: number): void {
    if (error instanceof ControlError && error.rejection) throw error;
    if (failures >= 2) complain("cannot reach the control plane, and will keep trying", error);
  }
  const fellBack = (cause: Error): void => complain("some nodes use plain HTTP, as their WebSockets fail", cause);

  const waiting = nodes.entries();
  async function registerInTurn(): Promise<void> {
    for (const [position, fingerprint] of waiting) {
      const secrets = { credential: credentialOf(fingerprint.name, joinToken), joinToken };
      const client = new ControlClient(server, region, secrets, heldPool);
      const briefClient = new ControlClient(server, region, secrets, briefPool);
      const link = new Link({ nodeId: fingerprint.id, transport, client, briefClient, fellBack });
      const node = new HollowNode(link, fingerprint, failed);
      await node.register();
      await link.connect();
      const life = idle ? node.beat((position + 1) / nodes.length) : node.poll(finishAfterMs);
      life.catch((error) => log(`node ${fingerprint.name} was refused`, error));
    }
  }
  await Promise.all(Array.from({ length: REGISTRATIONS_AT_ONCE }, registerInTurn));
}
