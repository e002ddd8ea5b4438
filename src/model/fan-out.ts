/** How many of its latest fan-outs a parameterized job remembers. */
const FAN_OUTS_KEPT = 20;

/** How far a client has got with a list of rows that it dispatches in order, over several requests. */
export interface FanOut {
  /** The client's name for the list. */
  readonly id: string;
  /** This many have been dispatched. */
  readonly rows: number;
  /** The client's digest of those, by which it knows them again when their children have been collected. */
  readonly digest: string;
  /** The length of the list. Until `rows` is as large, the parent's work is not finished. */
  readonly total: number;
}

export function isUnfinished({ rows, total }: FanOut): boolean {
  return rows < total;
}

export function givenUp(fanOut: FanOut): FanOut {
  return { ...fanOut, total: fanOut.rows };
}

/** The latest come first. */
export function withFanOut(fanOuts: readonly FanOut[] | undefined, latest: FanOut): FanOut[] {
  const others = fanOuts?.filter(({ id }) => id !== latest.id) ?? [];
  return [latest, ...others].slice(0, FAN_OUTS_KEPT);
}
