import { type Command, InvalidArgumentError } from "commander";
import { formatDuration, toMs } from "../../model/job/duration.ts";
import type { HistoryConfig } from "../../model/replies/history.ts";
import { DAY_MS } from "../../model/units.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { parseLongDuration, wholeNumber } from "../option-values.ts";
import { printFields } from "../terminal/table.ts";
import { ago, byteSize, counted } from "../terminal/wording.ts";

const ROUTE = "/drover/v1/history/configuration";

function retention(text: string): number {
  const ns = parseLongDuration(text);
  if (ns === null) throw new InvalidArgumentError('Give a duration, such as "90d" or "12h".');
  return ns;
}

function printConfig({ Retention, MaxSizeMB, SizeBytes, OldestTime }: HistoryConfig): void {
  const days = toMs(Retention) / DAY_MS;
  printFields({
    Retention: Number.isInteger(days) ? counted(days, "day") : formatDuration(Retention),
    Size: `${byteSize(SizeBytes)} of at most ${MaxSizeMB} MB`,
    "Goes back to": OldestTime ? ago(OldestTime) : "",
  });
}

async function getConfig(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).get(ROUTE), printConfig);
}

async function setConfig(options: ClientOptions & { retention?: number; maxSize?: number }): Promise<void> {
  const { retention: Retention, maxSize: MaxSizeMB } = options;
  if (Retention === undefined && MaxSizeMB === undefined) throw new Failure("Give --retention, --max-size or both.");
  present(options, await new Api(options).put(ROUTE, { Retention, MaxSizeMB }), printConfig);
}

export function defineHistoryConfig(operator: Command): void {
  const history = operator.command("history").description("Read and change how much history is kept");
  subcommand(history, "get-config", "Show its bounds and its size", ["operator history get-config"]).action(getConfig);
  subcommand(history, "set-config", "Change its bounds", [
    "operator history set-config --retention 90d --max-size 1000",
  ])
    .option("--retention <duration>", "how long an entry lasts", retention)
    .option("--max-size <megabytes>", "past this, the oldest entries go early", wholeNumber)
    .action(setConfig);
}
