import { token } from "./client.ts";
import { useLive } from "./use-live.ts";

/** Some lists are never refused, and only leave out what a token may not see. This says whether they might do so now. */
export function usePartialView(): boolean {
  const self = useLive(token.value === "" ? null : "/v1/acl/token/self", { everyMs: 60_000 });
  return token.value !== "" && self.data?.Type !== "management";
}
