/** The region's index when a record was made and when it last changed. The region sets both. */
export interface Stamped {
  readonly createIndex: number;
  readonly modifyIndex: number;
}

export type Unstamped<T> = Omit<T, keyof Stamped>;
