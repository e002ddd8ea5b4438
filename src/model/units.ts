/** As in Nomad, a megabyte is a mebibyte. */
export const BYTES_PER_MB = 2 ** 20;

export const NS_PER_MS = 1_000_000;
export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
