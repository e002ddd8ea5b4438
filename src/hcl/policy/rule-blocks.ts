import { type Attribute, type Block, type Body, type Expression, entriesAsAttributes } from "../syntax/tree.ts";

/**
 * A body's blocks, however they were written. In JSON and in HCL 1 a block may also be an object, or a list of
 * objects, with a level for its label. `labelled` names the types that take one.
 */
export function asBlocks(body: Body, labelled: string[]): Body {
  const converted = body.attributes
    .filter(holdsObjects)
    .flatMap(({ at, name, expression }) =>
      bodiesOf(expression).map((inner) => ({ at, type: name, labels: [], body: inner })),
    );
  const blocks = [...converted, ...body.blocks].flatMap((block) =>
    labelled.includes(block.type) ? withLabel(block) : block,
  );
  return { attributes: body.attributes.filter((attribute) => !holdsObjects(attribute)), blocks };
}

function bodiesOf(expression: Expression): Body[] {
  const objects = expression.kind === "tuple" ? expression.items : [expression];
  return objects.map((object) => ({ attributes: entriesAsAttributes(object), blocks: [] }));
}

/** Turns `namespace { "a" { ... } }` into `namespace "a" { ... }`. */
function withLabel(block: Block): Block[] {
  const { attributes, blocks } = block.body;
  const holdsOnlyLabels = attributes.every(holdsObjects) && blocks.every(({ type }) => type !== "variables");
  if (block.labels.length > 0 || attributes.length + blocks.length === 0 || !holdsOnlyLabels) return [block];
  return asBlocks(block.body, []).blocks.map((inner) => ({
    ...inner,
    type: block.type,
    labels: [inner.type, ...inner.labels],
  }));
}

function holdsObjects({ expression }: Attribute): boolean {
  return (expression.kind === "tuple" ? expression.items[0] : expression)?.kind === "object";
}
