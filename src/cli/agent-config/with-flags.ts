import { isMap } from "../../model/job/blocks/fields.ts";
import type { AgentOptions } from "./options.ts";

/** A flag that was given wins over the files, and they over its default. Maps such as `meta` are joined key by key. */
export function withFlags(
  fromFiles: Partial<AgentOptions>,
  flags: AgentOptions,
  wasGiven: (name: string) => boolean,
): AgentOptions {
  const ofFlags = new Map<string, unknown>(Object.entries(flags));
  const joined = Object.entries(fromFiles).map(([name, value]) => {
    const flag = ofFlags.get(name);
    if (flag === undefined || !wasGiven(name)) return [name, value ?? flag];
    return [name, isMap(value) && isMap(flag) ? { ...value, ...flag } : flag];
  });
  return { ...flags, ...Object.fromEntries(joined) };
}
