import { type Command, Option } from "commander";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { print } from "../../terminal/print.ts";
import { nameNodes, type SelectionOptions, selectNodes, withSelection } from "./selection.ts";

interface EligibilityOptions extends ClientOptions, SelectionOptions {
  enable?: boolean;
  disable?: boolean;
  reason?: string;
}

async function setEligibility(names: string[], options: EligibilityOptions): Promise<void> {
  if (!options.enable && !options.disable)
    throw new Failure("Add --disable to keep new work away, or --enable to allow it.");
  const api = new Api(options);
  const reply = await api.post("/drover/v1/nodes/eligibility", {
    ...(await selectNodes(api, names, options)),
    Eligible: options.enable ?? false,
    Reason: options.reason,
  });
  const outcome = options.enable ? "eligible for new work" : "ineligible: running work stays, new work goes elsewhere";
  present(options, reply, () => print(`Made ${nameNodes(reply)} ${outcome}.`));
}

export function defineEligibility(node: Command): void {
  const examples = ['node eligibility --disable --reason "failing disk" web-1', "node eligibility --enable --pool web"];
  withSelection(
    subcommand(node, "eligibility [node...]", "Keep new work off nodes, or allow it again", examples)
      .option("--disable", "keep what runs, and take nothing new")
      .addOption(new Option("--enable", "take new work again").conflicts(["disable", "reason"]))
      .option("--reason <text>", "why, for `node status` to show"),
  ).action(setEligibility);
}
