export type Labels = Readonly<Record<string, string>>;

/** One metric. `untyped` is for those of Nomad's names that break Prometheus's rules for their type. */
export interface Family<Subject> {
  readonly name: string;
  readonly help: string;
  readonly type: "gauge" | "counter" | "untyped";
  /** Null or undefined leaves the series out. */
  readonly value: (subject: Subject) => number | null | undefined;
}

export interface Series<Subject> {
  readonly labels: Labels;
  readonly subject: Subject;
}

/** Metrics that have the same labels, and all that they are read from. */
export interface Table {
  readonly families: readonly Family<never>[];
  readonly series: readonly Series<unknown>[];
}

type Maker = <Subject>(name: string, help: string, value: Family<Subject>["value"]) => Family<Subject>;

export const gauge: Maker = (name, help, value) => ({ name, help, value, type: "gauge" });
export const counter: Maker = (name, help, value) => ({ name, help, value, type: "counter" });
export const untyped: Maker = (name, help, value) => ({ name, help, value, type: "untyped" });

export function table<Subject>(families: readonly Family<Subject>[], series: readonly Series<Subject>[]): Table {
  return { families, series };
}

/** One gauge, with a series for each value of one label. */
export function countsBy(
  name: string,
  help: string,
  label: string,
  series: readonly Series<Readonly<Record<string, number>>>[],
): Table {
  const each = series.flatMap(({ labels, subject: counts }) =>
    Object.entries(counts).map(([value, count]) => ({ labels: { ...labels, [label]: value }, subject: count })),
  );
  return table([gauge(name, help, (count: number) => count)], each);
}

/** `table` has checked that the two belong together. */
export function valueIn(family: Family<never>, { subject }: Series<unknown>): number | null {
  return family.value(subject as never) ?? null;
}

export function seconds(ms: number | null | undefined): number | null {
  return typeof ms === "number" ? ms / 1000 : null;
}

/** Nomad's labels for a dispatched or periodic child. */
export function childLabels({ jobId, parentId }: { readonly jobId: string; readonly parentId: string }): Labels {
  if (parentId === "") return {};
  const [, kind, id] = /^\/(dispatch|periodic)-(.*)$/s.exec(jobId.slice(parentId.length)) ?? [];
  return id === undefined ? { parent_id: parentId } : { parent_id: parentId, [`${kind}_id`]: id };
}
