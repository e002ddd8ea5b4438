import { type Command, Help, type HelpConfiguration, type Option } from "commander";

export const GENERAL_OPTIONS = "General options:";

/** Lists of commands leave out "[options]", and a command's own options come before those that all share. */
export const HELP_LAYOUT: HelpConfiguration = {
  subcommandTerm: (command) => `${command.name()} ${command.usage().replace("[options]", "").trim()}`.trim(),
  groupItems<Item extends Command | Option>(
    allItems: Item[],
    visibleItems: Item[],
    groupOf: (item: Item) => string,
  ): Map<string, Item[]> {
    const groups = [...new Help().groupItems(allItems, visibleItems, groupOf)];
    return new Map(groups.sort(([a], [b]) => Number(a === GENERAL_OPTIONS) - Number(b === GENERAL_OPTIONS)));
  },
};
