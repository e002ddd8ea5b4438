import { HclError, quote } from "../error.ts";
import { didYouMean } from "../suggestion.ts";
import type { Block } from "./tree.ts";

/** Refuses labels, and arguments and blocks other than those named. With no list of arguments, any are allowed. */
export function checkShape(block: Block, argumentNames: string[] | undefined, blockTypes: string[]): void {
  const subject = `A ${quote(block.type)} block`;
  if (block.labels.length > 0) throw new HclError(block.at, `${subject} takes no label.`);
  for (const { at, name } of block.body.attributes) {
    if (argumentNames && !argumentNames.includes(name)) {
      throw new HclError(at, `${subject} has no argument ${quote(name)}.${didYouMean(name, argumentNames)}`);
    }
  }
  for (const { at, type } of block.body.blocks) {
    if (!blockTypes.includes(type)) {
      const hint = didYouMean(type, blockTypes) || ` To set a value, write ${type} = ...`;
      throw new HclError(at, `${subject} holds no ${quote(type)} block.${hint}`);
    }
  }
}
