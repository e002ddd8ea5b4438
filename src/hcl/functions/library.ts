import type { HclFunction } from "../evaluation/scope.ts";
import { COLLECTION_FUNCTIONS } from "./collections.ts";
import { CONVERSION_FUNCTIONS } from "./conversions.ts";
import { CRYPTO_FUNCTIONS } from "./crypto.ts";
import { ENCODING_FUNCTIONS } from "./encodings.ts";
import { FILE_FUNCTIONS } from "./files.ts";
import { FORMAT_FUNCTIONS } from "./format.ts";
import { NETWORK_FUNCTIONS } from "./networks.ts";
import { NUMBER_FUNCTIONS } from "./numbers.ts";
import { REGEX_FUNCTIONS } from "./regex.ts";
import { STRING_FUNCTIONS } from "./strings.ts";
import { TIME_FUNCTIONS } from "./time.ts";
import { YAML_FUNCTIONS } from "./yaml.ts";

export const FUNCTIONS: ReadonlyMap<string, HclFunction> = new Map(
  [
    COLLECTION_FUNCTIONS,
    CONVERSION_FUNCTIONS,
    CRYPTO_FUNCTIONS,
    ENCODING_FUNCTIONS,
    FILE_FUNCTIONS,
    FORMAT_FUNCTIONS,
    NETWORK_FUNCTIONS,
    NUMBER_FUNCTIONS,
    REGEX_FUNCTIONS,
    STRING_FUNCTIONS,
    TIME_FUNCTIONS,
    YAML_FUNCTIONS,
  ].flatMap((table) => Object.entries(table)),
);
