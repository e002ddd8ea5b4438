import { randomInt } from "node:crypto";
import { networkInterfaces } from "node:os";

/** Clear of the link-local addresses at which clouds, and other software, have their services. */
export const BRIDGE_RANGE = "169.254.64.0/18";

/** Tasks have these in their resolv.conf, so a node keeps its own. Chance keeps the agents of one machine apart. */
export interface ResolverAddresses {
  readonly node: string;
  readonly bridge: string;
  /** From which the agent tries whether `bridge` can be reached. */
  readonly trial: string;
}

export function chooseAddresses(): ResolverAddresses {
  const taken = Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  for (;;) {
    const network = `169.254.${randomInt(64, 128)}`;
    const host = 2 * randomInt(1, 127);
    const node = `127.${randomInt(64, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
    const chosen = { node, bridge: `${network}.${host}`, trial: `${network}.${host + 1}` };
    if (!taken.includes(chosen.bridge)) return chosen;
  }
}
