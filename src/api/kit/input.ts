import { parseBody } from "../../model/checked-input.ts";
import { readText } from "./request-body.ts";

export { checked } from "../../model/checked-input.ts";

/** These mean something with no value. */
const BARE_PARAMETERS = new Set(["pretty", "lock-acquire", "lock-renew", "lock-release"]);

/** Each parameter's last value, without the others that are empty. */
export function queryOf(url: URL): Record<string, string> {
  if (url.search === "") return {};
  const given = [...url.searchParams].map(([name, value]) => [
    name,
    value || (BARE_PARAMETERS.has(name) ? "true" : ""),
  ]);
  return Object.fromEntries(given.filter(([, value]) => value !== ""));
}

export async function readJson(request: Request, maxBytes: number): Promise<unknown> {
  return parseBody(await readText(request, maxBytes));
}
