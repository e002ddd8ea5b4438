import { Refusal } from "../../model/refusal.ts";
import type { Nothing } from "../commands.ts";
import type { Handler } from "./handler.ts";

export const putQuota: Handler<"putQuota"> = ({ state }, { quota }): Nothing => {
  state.put("quota", quota);
  return {};
};

/** The refusal names no namespace, as whoever may delete a quota need not be allowed to know of them. */
export const deleteQuota: Handler<"deleteQuota"> = ({ state }, { name }): Nothing => {
  if (!state.get("quota", name)) throw new Refusal(404, "Quota not found");
  if ([...state.all("namespace")].some(({ quota }) => quota === name)) {
    throw new Refusal(400, `quota "${name}" is in use; first take it off the namespaces that name it`);
  }
  state.delete("quota", name);
  return {};
};
