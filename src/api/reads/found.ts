import { Refusal } from "../../model/refusal.ts";

/** Nomad's clients know these refusals by their words, such as "job not found". */
export function found<T>(value: T | null | undefined, what: string): T {
  if (value === null || value === undefined) throw new Refusal(404, `${what} not found`);
  return value;
}
