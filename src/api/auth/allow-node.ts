import { hashOf } from "../../model/acl/secrets.ts";
import { CLUSTER_HEADER, checkCluster, JOIN_TOKEN_HEADER, notAdmitted } from "../../model/protocol/registration.ts";
import { SINGLETON } from "../../model/records.ts";
import type { Attempt, Permission } from "./permission.ts";

const NEEDS = "the node's own credential";
const MAX_REMEMBERED_NODES = 50_000;

/** The nodes that this isolate has seen in storage, with their regions. */
const members = new Set<string>();

export function joinTokenHashOf({ headers }: Request): string | null {
  const secret = headers.get(JOIN_TOKEN_HEADER);
  return secret ? hashOf(secret) : null;
}

export function joinedClusterOf({ headers }: Request): string | undefined {
  return headers.get(CLUSTER_HEADER) ?? undefined;
}

/** Null unless the caller holds the credential of the node in the path. */
function provenNodeId({ caller, param }: Attempt): string | null {
  return caller.kind === "node" && caller.nodeId === (param("nodeId") || param("id")) ? caller.nodeId : null;
}

async function isMember(attempt: Attempt): Promise<boolean> {
  const nodeId = provenNodeId(attempt);
  if (nodeId === null) return false;
  const key = `${attempt.regionName}/${nodeId}`;
  if ((await attempt.store.get("node", nodeId)) === null) {
    members.delete(key);
    return false;
  }
  if (members.size >= MAX_REMEMBERED_NODES) members.clear();
  members.add(key);
  return true;
}

export const allowNode = {
  member: { needs: NEEDS, allows: isMember } satisfies Permission,

  /**
   * For polls, heartbeats and lookups, which cost one hash and no read. The region itself refuses a node that it has
   * forgotten, so what is remembered here only keeps strangers away from it.
   */
  knownToRegion: {
    needs: NEEDS,
    allows: (attempt) => members.has(`${attempt.regionName}/${provenNodeId(attempt)}`) || isMember(attempt),
  } satisfies Permission,

  /** The region judges the join token's terms. */
  joining: {
    needs: `${NEEDS} and, the first time, a join token`,
    async allows(attempt): Promise<boolean> {
      const { request, store } = attempt;
      const nodeId = provenNodeId(attempt);
      if (nodeId === null) return false;
      const hash = joinTokenHashOf(request);
      if (hash !== null && (await store.get("joinToken", hash)) !== null) return true;
      if (await isMember(attempt)) return true;
      const former = await store.get("formerNode", nodeId);
      if (former && !former.purged) return true;
      if (!former) checkCluster(joinedClusterOf(request), (await store.get("cluster", SINGLETON))?.id);
      throw notAdmitted(
        former,
        hash === null ? "it has no join token" : "its join token is unknown, expired or revoked",
      );
    },
  } satisfies Permission,
};
