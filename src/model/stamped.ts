/** The region's index when a record was made and when it last changed. The region sets both. */
export interface Stamped {
  readonly createIndex: number;
  readonly modifyIndex: number;
}

/** It keeps the cases of a union apart. */
export type Unstamped<T> = T extends unknown ? Omit<T, keyof Stamped> : never;
