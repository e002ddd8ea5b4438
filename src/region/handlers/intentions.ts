import { type Intention, intentionKey } from "../../model/intention.ts";
import { Refusal } from "../../model/refusal.ts";
import type { Nothing } from "../commands.ts";
import type { Handler } from "./handler.ts";

export const putIntention: Handler<"putIntention"> = ({ state }, { rule }): Intention => {
  if (!state.namespace(rule.namespace)) throw new Refusal(400, `nonexistent namespace "${rule.namespace}"`);
  return state.put("intention", rule);
};

export const deleteIntention: Handler<"deleteIntention"> = ({ state }, ref): Nothing => {
  if (!state.get("intention", intentionKey(ref))) throw new Refusal(404, "intention not found");
  state.delete("intention", intentionKey(ref));
  return {};
};
