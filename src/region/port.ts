import type { Author } from "../model/history.ts";
import type { KeyList } from "../model/keyring.ts";
import type { PollRequest } from "../model/protocol/poll.ts";
import type { UsageReport } from "../model/protocol/usage.ts";
import type { Change } from "../model/records.ts";
import type { RefusalStatus } from "../model/refusal.ts";
import type { HeartbeatReply, PollReply } from "../model/replies/agent.ts";
import type { Empty } from "../model/replies/fields.ts";
import type { SealedVariable } from "../model/variable.ts";
import type { CommandInput, CommandName, CommandResult } from "./commands.ts";
import type { NodeDiscovery } from "./core/discovery.ts";
import type { TaskLookup } from "./core/lookups.ts";
import type { Answer, QuestionInput, QuestionName } from "./questions.ts";

/** A refusal travels as a value, because RPC keeps only an error's message. A 503 leaves a write's fate unknown. */
export type Outcome<T> = (
  | { readonly ok: true; readonly value: T; readonly index: number }
  | { readonly ok: false; readonly status: RefusalStatus; readonly message: string }
) & { readonly overloaded?: true };

/** One commit's changes, for the event stream. */
export interface ChangeSet {
  readonly index: number;
  readonly changes: readonly Change[];
  /** Stands for the commits up to `index`, which the region no longer has. */
  readonly missed?: true;
}

/** To one query of a lookup: what it found as JSON, or variables for the Worker to open. */
export type SealedAnswer =
  | { readonly watchKey: string; readonly json: string }
  | { readonly watchKey: string; readonly sealed: readonly SealedVariable[]; readonly denied?: true };

/** Since the instance started. */
export interface EngineCounters {
  readonly commits: number;
  readonly commitRetries: number;
  readonly recordsWritten: number;
  readonly rowsWritten: number;
  readonly evaluations: number;
  readonly reloads: number;
  readonly usageReports: number;
  readonly parkedPolls: number;
  readonly blockingQueries: number;
  readonly memoryBudgetBytes: number;
  /** As estimated, by what takes it. */
  readonly memoryBytes: Readonly<Record<string, number>>;
}

export interface RegionCounters extends EngineCounters {
  readonly sockets: number;
  readonly socketMessages: number;
  readonly socketPings: number;
  readonly alarms: number;
}

/** A region as the Worker sees it. Nothing is answered before the commit that covers it. */
export interface RegionPort {
  execute<Name extends CommandName>(
    name: Name,
    input: CommandInput<Name>,
    author: Author,
  ): Promise<Outcome<CommandResult<Name>>>;
  ask<Name extends QuestionName>(name: Name, input: QuestionInput<Name>): Promise<Outcome<Answer<Name>>>;
  /** Returns once one of the watch keys may have changed after `index`, or with false once the time is up. */
  waitForChange(keys: readonly string[], index: number, timeoutMs: number): Promise<Outcome<boolean>>;
  /** The recent commits after `index`, from a bounded buffer; waits up to `timeoutMs` if there are none. A stream opens with 0. */
  changesSince(index: number, timeoutMs: number): Promise<Outcome<readonly ChangeSet[]>>;
  poll(nodeId: string, request: PollRequest): Promise<Outcome<PollReply>>;
  lookUp(lookup: TaskLookup): Promise<Outcome<SealedAnswer[]>>;
  /** Gives a `DiscoveryAnswer` as JSON. */
  discover(request: NodeDiscovery): Promise<Outcome<string>>;
  heartbeat(nodeId: string): Promise<Outcome<HeartbeatReply>>;
  reportUsage(nodeId: string, report: UsageReport): Promise<Outcome<Empty>>;
  /** Has the node's poll deliver the id of a relay request. */
  requestRelay(nodeId: string, relayId: string): Promise<Outcome<null>>;
  /** Whether the node's agent polls again within a few seconds. */
  probe(nodeId: string): Promise<Outcome<boolean>>;
  /** Also makes sure that the region has started, and so has stored its built-in records. */
  counters(): Promise<Outcome<EngineCounters>>;
}

/** What only a region on D1 can do. */
export interface RestorableRegion extends RegionPort {
  counters(): Promise<Outcome<RegionCounters>>;
  /** Replaces every record with those that a restore has gathered. */
  restore(restoreId: string, snapshotIndex: number, keyring: KeyList, author: Author): Promise<Outcome<null>>;
  /** Gives the node in `?nodeId=` a WebSocket, which RPC cannot carry. */
  fetch(request: Request): Response | Promise<Response>;
}
