import { setTimeout as pause } from "node:timers/promises";
import { Api, ApiFailure } from "../client/api.ts";

/** A new workers.dev name takes a while to resolve, and a new version to reach every location. */
const PATIENCE_MS = 120_000;
const RETRY_MS = 2000;

export interface RootSecret {
  readonly value: string;
  /** This command made it and has not shown it yet, so no token that it bootstrapped has been shown either. */
  readonly isNew: boolean;
}

export interface FirstAccess {
  readonly region: string;
  readonly token: string;
  readonly joinToken: string;
}

/** Bootstraps a region and makes a join token. Null if the region has a management token already. */
export async function firstAccess(address: string, region: string, root: RootSecret): Promise<FirstAccess | null> {
  await untilItAnswers(new Api({ address, region }));
  let token: string;
  try {
    const asRoot = new Api({ address, region, token: root.value });
    token = (await asRoot.put("/v1/acl/bootstrap", {}, { reset: root.isNew })).SecretID;
  } catch (error) {
    if (error instanceof ApiFailure && error.body.startsWith("ACL bootstrap already done")) return null;
    throw error;
  }
  const { Secret } = await new Api({ address, region, token }).post("/drover/v1/join-tokens", {});
  return { region, token, joinToken: Secret };
}

/** The root secret is sent only once Drover itself answers at the address. */
async function untilItAnswers(api: Api): Promise<void> {
  const giveUpAtMs = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      await api.get("/v1/agent/health");
      return;
    } catch (error) {
      if (Date.now() > giveUpAtMs) throw error;
      await pause(RETRY_MS);
    }
  }
}
