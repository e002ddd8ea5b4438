import type { MetricSample, MetricsReply } from "../../model/replies/metrics.ts";
import { streamOf } from "../kit/streams.ts";
import { type Labels, type Table, valueIn } from "./family.ts";

const CHUNK_LENGTH = 128_000;
/** Prometheus's format knows these three escapes, and refuses JSON's others. */
const NEEDS_ESCAPE = /["\\\n]/g;

function labelText(labels: Labels): string {
  const escaped = (character: string): string => (character === "\n" ? "\\n" : `\\${character}`);
  const pairs = Object.entries(labels).map(([name, text]) => `${name}="${text.replace(NEEDS_ESCAPE, escaped)}"`);
  return `{${pairs.join(",")}} `;
}

/** A metric that goes on in a later table is described only the first time, as Prometheus demands. */
export async function* prometheusText(tables: AsyncIterable<Table>): AsyncGenerator<string, void> {
  const described = new Set<string>();
  let chunk = "";
  for await (const { families, series } of tables) {
    const labels = series.map((each) => labelText(each.labels));
    for (const family of families) {
      const { name, help, type } = family;
      let isDescribed = described.has(name);
      for (const [position, each] of series.entries()) {
        const value = valueIn(family, each);
        if (value === null) continue;
        if (!isDescribed) chunk += `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
        isDescribed = true;
        chunk += `${name}${labels[position]}${value}\n`;
        if (chunk.length < CHUNK_LENGTH) continue;
        yield chunk;
        chunk = "";
      }
      if (isDescribed) described.add(name);
    }
  }
  yield chunk;
}

/** Its start is made before the reply begins, so that an early error has its status. */
export async function asPrometheus(tables: AsyncIterable<Table>): Promise<Response> {
  const chunks = prometheusText(tables);
  const first = (await chunks.next()).value ?? "";
  const headers = { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" };
  return new Response(first.length < CHUNK_LENGTH ? first : streamOf(first, chunks), { headers });
}

export function asJson(tables: readonly Table[]): MetricsReply {
  const gauges: (MetricSample & { Value: number })[] = [];
  const counters: (MetricSample & { Count: number; Sum: number })[] = [];
  for (const { families, series } of tables) {
    for (const family of families) {
      for (const each of series) {
        const value = valueIn(family, each);
        if (value === null) continue;
        const sample = { Name: dotted(family.name), Labels: each.labels };
        if (family.type === "counter") counters.push({ ...sample, Count: value, Sum: value });
        else gauges.push({ ...sample, Value: value });
      }
    }
  }
  return { Timestamp: new Date().toISOString(), Gauges: gauges, Counters: counters, Points: [], Samples: [] };
}

function dotted(name: string): string {
  return name.replace(/^drover_/, "drover.").replace(/^nomad_nomad_(job_status|blocked_evals)_/, "nomad.nomad.$1.");
}
