import type { RebalancePreview } from "../../model/previews.ts";
import { nominate, previewRebalance } from "../previews/moves.ts";
import type { Handler } from "./handler.ts";

/** The wish to move is stored on each allocation that has somewhere to go; its group's budget then sets the pace. */
export const rebalance: Handler<"rebalance"> = (context, scope): RebalancePreview => {
  const preview = previewRebalance(context, scope);
  const movable = new Set(preview.Moves.map((move) => move.AllocID));
  nominate(context, scope, (alloc) => movable.has(alloc.id));
  return preview;
};
