import { type Command, InvalidArgumentError } from "commander";
import { formatDuration, parseDuration } from "../../../model/job/duration.ts";
import type { HoldsStatus } from "../../../model/replies/safeguards.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { print } from "../../terminal/print.ts";
import { counted } from "../../terminal/wording.ts";
import { describeHold } from "../../views/holds.ts";

const ROUTE = "/drover/v1/holds";
const DEFAULT = "default";

function lengthOfHold(text: string): number | typeof DEFAULT {
  const length = text === DEFAULT ? text : parseDuration(text);
  if (length === DEFAULT || (length !== null && length >= 0)) return length;
  throw new InvalidArgumentError(`Give a duration such as "10m", "0s" for no holds, or "${DEFAULT}".`);
}

/** Prints each hold that is under way, and how to end them. */
export function printHolds({ Holds }: HoldsStatus): void {
  for (const hold of Holds) print(describeHold(hold));
  if (Holds.length > 0) print('If those nodes are really gone, "drover node hold end" has their work replaced now.');
}

export function readHolds(api: Api): Promise<HoldsStatus> {
  return api.get(ROUTE);
}

async function status(options: ClientOptions): Promise<void> {
  present(options, await readHolds(new Api(options)), (holds) => {
    if (holds.Holds.length === 0) print("No hold is under way.");
    printHolds(holds);
    const length = `${formatDuration(holds.Duration)}${holds.IsDefault ? ", which is five heartbeat TTLs" : ""}`;
    print(holds.Duration === 0 ? "Holds are switched off." : `A hold lasts ${length}.`);
  });
}

async function end(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).delete(ROUTE), ({ Ended }) => {
    print(
      Ended === 0 ? "No hold is under way." : `Ended ${counted(Ended, "hold")}. The silent nodes' work is replaced.`,
    );
  });
}

async function configure(options: ClientOptions & { duration: number | typeof DEFAULT }): Promise<void> {
  await new Api(options).put(`${ROUTE}/configuration`, {
    Duration: options.duration === DEFAULT ? null : options.duration,
  });
  await status(options);
}

export function defineHold(node: Command): void {
  const hold = node
    .command("hold")
    .description("See and end the wait that follows when many nodes fall silent together");
  subcommand(hold, "status", "Show each hold, and when it ends", ["node hold status"]).action(status);
  subcommand(hold, "end", "End every hold, so that silent nodes' work is replaced", ["node hold end"]).action(end);
  subcommand(hold, "configure", "Set how long a hold lasts", ["node hold configure --duration 15m"])
    .requiredOption("--duration <duration>", `"0s" for no holds, or "${DEFAULT}" for five heartbeat TTLs`, lengthOfHold)
    .action(configure);
}
