import { historySettingsOf } from "../../model/cluster.ts";
import type { HistorySettings } from "../../model/history.ts";
import type { Nothing } from "../commands.ts";
import type { Handler } from "./handler.ts";

export const configureHistory: Handler<"configureHistory"> = ({ state }, input): HistorySettings => {
  const cluster = state.cluster();
  const now = historySettingsOf(cluster);
  const history = { retentionMs: input.retentionMs ?? now.retentionMs, maxSizeMb: input.maxSizeMb ?? now.maxSizeMb };
  state.put("cluster", { ...cluster, history });
  return history;
};

/** Its entry is all that it does. */
export const recordAct: Handler<"recordAct"> = (): Nothing => ({});
