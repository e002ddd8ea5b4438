import type { ApiError } from "../data/client.ts";

const ABOUT_INPUT = /^invalid (?:request|query): /;
/** As in `Meta.who: is required`, at the start of the message or after a semicolon. */
const FIELD_PATH = /(?<=^|; )([A-Za-z_][\w.[\]"-]*): (\w*)/g;
/** Most complaints go on from the field's name with one of these. The others are sentences of their own. */
const VERBS = ["is", "are", "has", "must", "may", "cannot", "does", "needs", "takes"];

/** The label of the form's control that is named after the field or, failing that, the field's name as words. */
function labelOf(path: string, form: HTMLFormElement | undefined): string {
  const field = path.match(/[A-Za-z_][\w-]*/g)?.at(-1) ?? path;
  const controls = form?.querySelectorAll<HTMLInputElement>("input[name], textarea[name], select[name]") ?? [];
  const control = [...controls].find(({ name }) => name.split(":").at(-1)?.toLowerCase() === field.toLowerCase());
  const label = control?.labels?.[0]?.firstChild?.textContent?.replace(" (optional)", "");
  if (label) return label;
  const words = field.replace(/(?<=[a-z])(?=[A-Z])|_/g, " ").toLowerCase();
  return `The ${words}`;
}

/** What the server has against a request, with the page's names for its fields. */
export function inPageWords({ message }: ApiError, form?: HTMLFormElement): string {
  if (!ABOUT_INPUT.test(message)) return message;
  return message.replace(ABOUT_INPUT, "").replace(FIELD_PATH, (_, path: string, firstWord: string) => {
    return `${labelOf(path, form)}${VERBS.includes(firstWord) ? "" : ":"} ${firstWord}`;
  });
}
