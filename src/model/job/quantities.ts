// Amounts with units, such as "16 GiB", as the attributes of devices have them.
import { compileOperator, type Operator } from "./operators.ts";
import { ORDERINGS } from "./version-range.ts";

interface Unit {
  readonly measures: "size" | "rate" | "frequency" | "power";
  /** In the smallest unit of its measure. */
  readonly factor: number;
}

export interface Quantity {
  readonly amount: number;
  readonly unit: string;
}

const SIZES = [..."KMGTPE"].flatMap((prefix, position): [string, number][] => [
  [`${prefix}iB`, 1024 ** (position + 1)],
  [`${prefix}B`, 1000 ** (position + 1)],
]);

function unitsOf(measures: Unit["measures"], factors: readonly [string, number][], suffix = ""): [string, Unit][] {
  return factors.map(([name, factor]) => [name + suffix, { measures, factor }]);
}

const UNITS = new Map<string, Unit>([
  ...unitsOf("size", [...SIZES, ["kB", 1000]]),
  ...unitsOf("rate", [...SIZES, ["kB", 1000]], "/s"),
  ...unitsOf("frequency", Object.entries({ MHz: 1, GHz: 1000 })),
  ...unitsOf("power", Object.entries({ mW: 1, W: 1e3, kW: 1e6, MW: 1e9, GW: 1e12 })),
]);

const COMPARISONS = new Map<string, (order: number) => boolean>([
  ...ORDERINGS,
  ...["=", "==", "is"].map((operand) => [operand, (order: number): boolean => order === 0] as const),
  ...["!=", "not"].map((operand) => [operand, (order: number): boolean => order !== 0] as const),
]);

/** Undefined unless the text is a number with a known unit. */
export function parseQuantity(text: string | undefined): Quantity | undefined {
  const [, amount, unit = ""] = /^([+-]?\d{1,20}(?:\.\d{1,20})?) ?([A-Za-z/]{1,5})$/.exec(text?.trim() ?? "") ?? [];
  return UNITS.has(unit) ? { amount: Number(amount), unit } : undefined;
}

/** NaN if they do not measure the same thing, so that only `!=` holds. */
function compareQuantities(left: Quantity | undefined, right: Quantity | undefined): number {
  const [leftUnit, rightUnit] = [UNITS.get(left?.unit ?? ""), UNITS.get(right?.unit ?? "")];
  if (!left || !right || !leftUnit || leftUnit.measures !== rightUnit?.measures) return Number.NaN;
  // Rounded, or 1.1 GHz would not be 1100 MHz.
  const exact = (value: number): number => Number(value.toPrecision(15));
  return exact(left.amount * leftUnit.factor) - exact(right.amount * rightUnit.factor);
}

/** As `compileOperator`, but a comparison converts units. */
export function compileOperatorWithUnits(operand: string): Operator {
  const plain = compileOperator(operand);
  const holds = COMPARISONS.get(operand);
  if (!holds) return plain;
  return (left, right) => {
    const [leftQuantity, rightQuantity] = [parseQuantity(left), parseQuantity(right)];
    return leftQuantity || rightQuantity ? holds(compareQuantities(leftQuantity, rightQuantity)) : plain(left, right);
  };
}
