import { HclError, HclLimitError, locate } from "../error.ts";
import { MAX_LABELS } from "../limits.ts";
import { checkShape } from "../syntax/shape.ts";
import { type Block, type Body, bareName, findArgument } from "../syntax/tree.ts";
import { sizeOf } from "../values/size.ts";
import { asList, asString, elementsOf } from "../values/value.ts";
import { evaluateAs } from "./evaluate.ts";
import { bind, type Scope } from "./scope.ts";

/** A block with the scope that its expressions are evaluated in. */
export interface ScopedBlock extends Block {
  scope: Scope;
}

const DYNAMIC_ARGUMENTS = ["for_each", "iterator", "labels"];

/** A body's blocks in order, with each `dynamic` block replaced by those that it generates. */
export function* expandBlocks(body: Body, scope: Scope): Generator<ScopedBlock> {
  for (const written of body.blocks) {
    for (const block of written.type === "dynamic" ? generate(written, scope) : [{ ...written, scope }]) {
      locate(block.at, () => {
        scope.budget.countBlock();
        scope.budget.countOutput(block.type.length + sizeOf(block.labels));
      });
      yield block;
    }
  }
}

function* generate(block: Block, scope: Scope): Generator<ScopedBlock> {
  const { at, labels, body } = block;
  const [type] = labels;
  if (type === undefined || labels.length > 1) {
    throw new HclError(at, 'A dynamic block has one label, the type of block to generate, as in dynamic "port".');
  }
  checkShape({ ...block, labels: [] }, DYNAMIC_ARGUMENTS, ["content"]);
  const [forEach, iterator, labelList] = DYNAMIC_ARGUMENTS.map((name) => findArgument(block, name));
  if (!forEach) throw new HclError(at, 'A dynamic block needs "for_each".');
  const [content, extra] = body.blocks;
  if (!content || content.labels.length > 0 || extra) {
    throw new HclError((extra ?? content)?.at ?? at, 'A dynamic block holds exactly one "content" block.');
  }
  const name = iterator ? bareName(iterator) : type;
  if (name === undefined) throw new HclError(iterator?.at ?? at, "The iterator is one name, without quotes.");

  for (const [key, value] of evaluateAs(forEach, scope, elementsOf)) {
    const turn = bind(scope, name, new Map(Object.entries({ key, value })));
    const generated = labelList ? evaluateAs(labelList, turn, (list) => asList(list).map(asString)) : [];
    if (generated.length > MAX_LABELS)
      throw new HclLimitError(at, `This gives more than the limit of ${MAX_LABELS} labels.`);
    yield { at, type, labels: generated, body: content.body, scope: turn };
  }
}
