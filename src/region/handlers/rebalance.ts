import type { RebalancePreview } from "../../model/previews.ts";
import { bookRebalance, tryRebalance } from "../previews/moves.ts";
import type { Handler } from "./handler.ts";

export const rebalance: Handler<"rebalance"> = (context, scope): RebalancePreview => {
  const [moves, preview] = tryRebalance(context, scope);
  const foretold = new Set(preview.Moves.map((move) => move.AllocID));
  bookRebalance(context, new Map([...moves].filter(([alloc]) => foretold.has(alloc.id))));
  return preview;
};
