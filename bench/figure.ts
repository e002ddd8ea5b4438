/** One measurement. Without a limit it is only reported. */
export interface Figure {
  readonly name: string;
  readonly value: number;
  readonly unit: string;
  readonly atMost?: number;
  readonly atLeast?: number;
}

export interface Benchmark {
  readonly summary: string;
  run(): AsyncIterable<Figure>;
}

export function isMissed({ value, atMost, atLeast }: Figure): boolean {
  return (atMost !== undefined && !(value <= atMost)) || (atLeast !== undefined && !(value >= atLeast));
}

export function describe(figure: Figure): string {
  const { name, value, unit, atMost, atLeast } = figure;
  const amount = `${Number.isInteger(value) ? value : Number(value.toPrecision(3))} ${unit}`;
  const target = atMost === undefined ? `at least ${atLeast}` : `at most ${atMost}`;
  const verdict = (atMost ?? atLeast) === undefined ? "" : `${isMissed(figure) ? "MISSED" : "ok"}: ${target} ${unit}`;
  return `  ${name.padEnd(56)}${amount.padEnd(16)}${verdict}`.trimEnd();
}

/** The value that this share of the samples does not exceed. */
export function percentile(samples: readonly number[], share: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1] ?? Number.NaN;
}

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const beganMs = performance.now();
  await work();
  return (performance.now() - beganMs) / 1000;
}
