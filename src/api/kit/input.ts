import { parseBody } from "../../model/checked-input.ts";
import { readText } from "./request-body.ts";

export { checked } from "../../model/checked-input.ts";

/** Each parameter's last value, without those that are empty. Only `pretty` means something by itself. */
export function queryOf(url: URL): Record<string, string> {
  if (url.search === "") return {};
  const given = [...url.searchParams].map(([name, value]) => [name, value || (name === "pretty" ? "true" : "")]);
  return Object.fromEntries(given.filter(([, value]) => value !== ""));
}

export async function readJson(request: Request, maxBytes: number): Promise<unknown> {
  return parseBody(await readText(request, maxBytes));
}
