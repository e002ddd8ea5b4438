import type { RebalancePreview } from "../../model/replies/previews.ts";
import { saveChanges } from "../core/allocations.ts";
import { tryRebalance } from "../previews/moves.ts";
import type { Handler } from "./handler.ts";

/** Stores the wish to move on each allocation, with its reservation. Its group's budget then sets the pace. */
export const rebalance: Handler<"rebalance"> = (context, scope): RebalancePreview => {
  const [{ allocations, reserved }, preview] = tryRebalance(context, scope);
  const foretold = new Set(preview.Moves.map((move) => move.AllocID));
  saveChanges(context, {
    allocations: allocations.filter(({ id }) => foretold.has(id)),
    reserved: reserved.filter((reservation) => reservation.purpose === "move" && foretold.has(reservation.allocId)),
    released: [],
  });
  return preview;
};
