export type Lookup = (name: string) => string | undefined;

const REFERENCE = /\$\{([\w.-]+)\}/g;

/** A label or a key, as it appears in a variable's name. */
export function safeName(label: string): string {
  return label.replace(/[^\w.]/g, "_");
}

export function referencesIn(text: string): string[] {
  return Array.from(text.matchAll(REFERENCE), ([, name = ""]) => name);
}

/** Replaces each `${name}` that is known, once, and leaves the others as they are written. */
export function interpolate(text: string, lookup: Lookup): string {
  return text.replace(REFERENCE, (written, name: string) => lookup(name) ?? written);
}

/** Interpolates every string in a JSON value, the keys of objects too. */
export function interpolateDeep<Value>(value: Value, fill: (text: string) => string): Value {
  if (typeof value === "string") return fill(value) as Value;
  if (Array.isArray(value)) return value.map((item) => interpolateDeep(item, fill)) as Value;
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).map(([key, item]) => [fill(key), interpolateDeep(item, fill)]);
  return Object.fromEntries(entries);
}

/** A driver's options are HCL templates: there `$${` stands for `${`, and `${env["a.b"]}` reaches an awkward name. */
export function interpolateOption(text: string, lookup: Lookup): string {
  const reference = /\$\$\{|\$\{(?:([\w.-]+)|(env|attr|meta)\["([^"{}]+)"\])\}/g;
  return text.replace(reference, (written, name?: string, root?: string, key?: string) => {
    if (written === "$${") return "${";
    return lookup(name ?? (root === "env" ? `${key}` : `${root}.${key}`)) ?? written;
  });
}
