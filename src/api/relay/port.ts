import type { NamespaceCapability } from "../../model/acl/policy-rules.ts";
import type { Note } from "../../model/history.ts";
import type { RelayRequest } from "../../model/protocol/relay.ts";
import type { BoundQuery } from "../../store/statements.ts";

/** What a relayed stream rests on, in a form that can be handed to its relay. */
export interface StreamRights {
  readonly region: string;
  readonly secret: string;
  readonly namespace: string;
  readonly capabilities: readonly NamespaceCapability[];
}

/** What a relay needs to tell the history that its exec session has ended. */
export interface SessionRecord {
  readonly region: string;
  /** Its message names the session. */
  readonly note: Note;
}

/** What the Worker may ask of a relay object by RPC. */
export interface RelayPort extends Rpc.DurableObjectBranded {
  hold(
    nodeId: string,
    nodeName: string,
    request: RelayRequest,
    granted: StreamRights | null,
    session?: SessionRecord,
  ): void;
  /** Withdraws the request, or breaks off its answer. */
  cancel(reason: string): void;
  /** Reads D1 for a request that has used up its own queries. */
  read(regionName: string, queries: readonly BoundQuery[]): Promise<object[][]>;
}
