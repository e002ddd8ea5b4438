import type { JobRef } from "../model/job-record.ts";
import type { OutcomeKind } from "../model/outcome.ts";

/** Which records to read. Every part that is given must hold. */
export interface Selection {
  readonly keys?: readonly string[];
  readonly keyPrefix?: string;
  readonly keyPrefixes?: readonly string[];
  /** Null is every namespace. */
  readonly namespaces?: readonly string[] | null;
  /** Of versions, deployments, evaluations, allocations and services. */
  readonly job?: JobRef;
  readonly jobs?: readonly JobRef[];
  /** Of deployments, evaluations and allocations, in any namespace. */
  readonly jobId?: string;
  /** Only those that the region holds in memory. */
  readonly live?: boolean;
  /** Of jobs: leaves out the children that are shelved, of which there can be millions. */
  readonly unshelved?: boolean;
  /** Of jobs: only children whose parent has been purged, as `IS_ORPHAN` finds them. */
  readonly orphans?: boolean;
  /** Of evaluations: "failed" or "canceled". Any other finds none. */
  readonly unusualStatus?: string;
  /** Of allocations. */
  readonly nodeId?: string;
  /** Of versions: the number that users see. */
  readonly version?: number;
  /** Of versions: whether `job scale` made them. */
  readonly scaled?: boolean;
  /** A job's id, a service's name, a variable's path or the hash of a token's secret. */
  readonly name?: string;
  readonly namePrefix?: string;
  /** Of jobs. No index serves this. */
  readonly outcomes?: readonly OutcomeKind[];
  /** Fields of the record, by name or by JSON path. No index serves these. */
  readonly fields?: Readonly<Record<string, string | number>>;
  /** By key unless given. */
  readonly order?: "key" | "creation";
  readonly reverse?: boolean;
  /** The cursor of the first row wanted. */
  readonly from?: string;
  readonly withDetails?: boolean;
  /** Smaller pages, for a caller that wants only a few rows. */
  readonly pageRows?: number;
}
