type Labels = Record<string, string>;

const SERIES = /^(\w+)\{(.*)\} (\S+)$/s;
const LABEL = /(\w+)="((?:[^"\\]|\\["\\n])*)"(?:,|$)/gy;

function labelsIn(text: string): Labels {
  const pairs = [...text.matchAll(LABEL)];
  if (pairs.map(([whole]) => whole).join("") !== text) throw new Error(`These are no labels: ${text}`);
  const unescaped = (value: string) => value.replace(/\\(.)/g, (_, mark) => (mark === "n" ? "\n" : mark));
  return Object.fromEntries(pairs.map(([, name, value]) => [name, unescaped(value)]));
}

/** Reads Prometheus's text, and throws at a line that is wrong or comes twice. */
export function parseExposition(text: string) {
  const seen = new Set<string>();
  const series: { name: string; text: string; value: number }[] = [];
  for (const line of text.split("\n").slice(0, -1)) {
    const [, name = "", labels = "", value] = SERIES.exec(line) ?? [];
    const key = line.startsWith("# ") ? line : `${name}{${labels}}`;
    if (seen.has(key)) throw new Error(`This comes twice: ${key}`);
    seen.add(key);
    if (line.startsWith("# ")) continue;
    if (!Number.isFinite(Number(value))) throw new Error(`This is no series: ${line}`);
    series.push({ name, text: labels, value: Number(value) });
  }
  const named = (name: string) => series.filter((each) => each.name === name);
  return {
    labels: (name: string) => named(name).map((each) => labelsIn(each.text)),
    /** Of the first series that has these labels. */
    value(name: string, wanted: Labels = {}) {
      const has = (labels: Labels) => Object.entries(wanted).every(([key, value]) => labels[key] === value);
      return named(name).find((each) => has(labelsIn(each.text)))?.value;
    },
  };
}
