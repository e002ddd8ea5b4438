/** What a task's `secret` blocks gave, by the names that refer to it, such as `secret.db.password`. */
export type SecretValues = ReadonlyMap<string, string>;

/** A shorter value would match by chance, which garbles a message and, as its words are known, gives the value away. */
const SHORTEST_HIDDEN_ANYWHERE = 4;
/** A message may quote only the start of a long value, so this much of one is enough to find it. */
const START_LENGTH = 12;
const MARK = "[secret]";

/** How a value may look in a message about a JSON text, a URL or a host name. */
function formsOf(value: string): string[] {
  const inQuery = new URLSearchParams({ "": value }).toString().slice(1);
  const inPath = inQuery.replaceAll("+", "%20");
  return [value, value.trim(), JSON.stringify(value).slice(1, -1), inQuery, inPath, value.toLowerCase()];
}

/** It is all of a text or a line, of a quotation, or of a part of a URL. */
function standsAlone(text: string, start: number, end: number): boolean {
  return /^$|["'`=/:@\n]/.test(text.charAt(start - 1)) && !/^[.-]?\w/.test(text.slice(end, end + 2));
}

/** Where the text holds the form, or the start of it. */
function* placesOf(form: string, text: string): Generator<number> {
  const start = form.slice(0, START_LENGTH);
  for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + 1)) {
    if (form.length < SHORTEST_HIDDEN_ANYWHERE && !standsAlone(text, at, at + form.length)) continue;
    for (let offset = 0; offset < form.length && text[at + offset] === form[offset]; offset++) yield at + offset;
  }
}

/** For the words of drivers, servers and checks, which may quote what they were given. What is before `start` is left out. */
export function withoutSecrets(text: string, values: SecretValues, start = 0): string {
  if (values.size === 0) return text.slice(start);
  const forms = [...new Set([...values.values()].flatMap(formsOf))].filter((form) => form.trim() !== "");
  // Forms overlap, so all are found before any is replaced.
  const hidden = new Set<number>();
  for (const form of forms) for (const at of placesOf(form, text)) hidden.add(at);
  let shown = "";
  for (let at = start; at < text.length; at++) {
    if (!hidden.has(at)) shown += text[at];
    else if (at === start || !hidden.has(at - 1)) shown += MARK;
  }
  return shown;
}
