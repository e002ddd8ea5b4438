import type { Nothing } from "../commands.ts";
import { endHolds as end, setLengthOfHolds } from "../core/holds.ts";
import type { Handler } from "./handler.ts";

export const endHolds: Handler<"endHolds"> = (context): { ended: number } => {
  const ended = context.state.cluster().holds.length;
  end(context);
  return { ended };
};

export const configureHolds: Handler<"configureHolds"> = (context, { holdMs }): Nothing => {
  setLengthOfHolds(context, holdMs);
  return {};
};
