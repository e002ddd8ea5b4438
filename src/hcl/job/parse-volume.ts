import { NO_CSI } from "../../model/job/volume-requests.ts";
import { HclError, quote, ValueError } from "../error.ts";
import { Budget } from "../evaluation/budget.ts";
import { dataScope } from "../evaluation/compute.ts";
import { evaluateAs } from "../evaluation/evaluate.ts";
import { readBody } from "../parse-document.ts";
import { SourceFile } from "../source-file.ts";
import { isJson } from "../syntax/json-parser.ts";
import { type Attribute, type Block, type Body, entriesAsAttributes } from "../syntax/tree.ts";
import { asString, type Value } from "../values/value.ts";
import { CONSTRAINT } from "./blocks/placement.ts";
import { decodeBlock } from "./decode.ts";
import { type BlockSchema, type Decoded, type Field, many, text, textMap } from "./schema.ts";

const SIZE = /^(\d+(?:\.\d+)?) *(?:([kmgtp])(i?))?b?$/i;

function asBytes(value: Value): number {
  const written = asString(value).trim();
  const [, number, prefix = "", binary] = SIZE.exec(written) ?? [];
  if (number === undefined) throw new ValueError(`${quote(written)} is not a size such as "10GiB" or "500MB".`);
  const power = prefix === "" ? 0 : "kmgtp".indexOf(prefix.toLowerCase()) + 1;
  return Math.round(Number(number) * (binary ? 1024 : 1000) ** power);
}

function bytes(key: string): Field {
  return { kind: "argument", key, convert: asBytes };
}

const VOLUME: BlockSchema = {
  fields: {
    type: text(),
    id: text("ID"),
    name: text(),
    namespace: text(),
    plugin_id: text("PluginID"),
    node_id: text("NodeID"),
    node_pool: text(),
    host_path: text(),
    capacity: bytes("CapacityBytes"),
    capacity_min: bytes("RequestedCapacityMinBytes"),
    capacity_max: bytes("RequestedCapacityMaxBytes"),
    parameters: textMap(),
    constraint: many(CONSTRAINT, "Constraints"),
    capability: many({ fields: { access_mode: text(), attachment_mode: text() } }, "RequestedCapabilities"),
  },
  finish: ({ Type, ...volume }) => volume,
};

/** JSON writes a block as an object, and several as a list of them. */
function withBlocks({ attributes }: Body): Body {
  const isBlock = ({ name }: Attribute): boolean => name === "constraint" || name === "capability";
  const blocks = attributes.filter(isBlock).flatMap(({ at, name, expression }) =>
    (expression.kind === "tuple" ? expression.items : [expression]).map((item): Block => {
      if (item.kind !== "object") throw new HclError(at, `${quote(name)} must be an object, or a list of them.`);
      return { at, type: name, labels: [], body: { attributes: entriesAsAttributes(item), blocks: [] } };
    }),
  );
  return { attributes: attributes.filter((attribute) => !isBlock(attribute)), blocks };
}

/** Reads a host volume's specification, in HCL or in JSON with the same keys, into the API's JSON form. */
export function parseVolume(source: string, filename: string): Decoded {
  const file = new SourceFile(filename, source);
  const written = readBody(file, "hcl1");
  const body = isJson(file) ? withBlocks(written) : written;
  const scope = { ...dataScope(new Budget()), keepsUnknownNames: true };
  const at = { file, offset: 0 };

  const typeAttribute = body.attributes.find(({ name }) => name === "type");
  const type = typeAttribute && evaluateAs(typeAttribute.expression, scope, asString).toLowerCase();
  if (type !== "host")
    throw new HclError(typeAttribute?.at ?? at, type === "csi" ? `${NO_CSI}.` : 'It needs type = "host".');
  return decodeBlock({ at, type: "volume", labels: [], body, scope }, VOLUME);
}
