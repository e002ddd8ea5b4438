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

/** Marks where the text holds the form, or the start of it. */
function markPlaces(form: string, text: string, hidden: Uint8Array): void {
  const start = form.slice(0, START_LENGTH);
  let end = 0;
  for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + 1)) {
    if (form.length < SHORTEST_HIDDEN_ANYWHERE && !standsAlone(text, at, at + form.length)) continue;
    // A form that repeats itself is found at every step, so what is marked already is compared in one go.
    if (end > at && text.slice(at, end) !== form.slice(0, end - at)) continue;
    for (end = Math.max(end, at); end < text.length && text[end] === form[end - at]; end++) hidden[end] = 1;
  }
}

/** For the words of drivers, servers and checks, which may quote what they were given. What is before `start` is left out. */
export function withoutSecrets(text: string, values: SecretValues, start = 0): string {
  if (values.size === 0) return text.slice(start);
  const forms = [...new Set([...values.values()].flatMap(formsOf))].filter((form) => form.trim() !== "");
  // Forms overlap, so all are found before any is replaced.
  const hidden = new Uint8Array(text.length);
  for (const form of forms) markPlaces(form, text, hidden);
  let shown = "";
  for (let at = start; at < text.length; at++) {
    if (!hidden[at]) shown += text[at];
    else if (at === start || !hidden[at - 1]) shown += MARK;
  }
  return shown;
}
