import { type Callable, type Dictionary, typeNameOf, unwrapText, type Value } from "./value.ts";

export type FunctionTable = Readonly<Record<string, Callable>>;

interface ParameterTypes {
  any: Value;
  bool: boolean;
  string: string;
  /** An integer that serves as a length or a position. */
  int: number;
  number: bigint | number;
  list: Value[];
  map: Dictionary;
}

type Parameter = keyof ParameterTypes;
type Arguments<Parameters extends readonly Parameter[]> = {
  -readonly [Position in keyof Parameters]: ParameterTypes[Parameters[Position]];
};

/** Each gives undefined for a value of the wrong type. */
const CONVERSIONS: { [P in Parameter]: (value: Value) => ParameterTypes[P] | undefined } = {
  any: (value) => value,
  bool: (value) => (typeof value === "boolean" ? value : undefined),
  string: (value) => {
    const text = unwrapText(value);
    return typeof text === "string" ? text : undefined;
  },
  int: (value) => (typeof value === "bigint" ? Number(value) : undefined),
  number: (value) => (typeof value === "bigint" || typeof value === "number" ? value : undefined),
  list: (value) => (Array.isArray(value) ? value : value === null ? [] : undefined),
  map: (value) => (value instanceof Map ? value : value === null ? new Map() : undefined),
};

export function as<P extends Parameter>(parameter: P, value: Value): ParameterTypes[P] {
  const converted = CONVERSIONS[parameter](value);
  if (converted !== undefined) return converted;
  throw new Error(`expected ${parameter}, got ${value === null ? "no value" : typeNameOf(value)}`);
}

function convertAll<const Parameters extends readonly Parameter[]>(
  parameters: Parameters,
  args: Value[],
): Arguments<Parameters> {
  return parameters.map((parameter, position) => as(parameter, args[position] ?? null)) as Arguments<Parameters>;
}

/** A template function with exactly these parameters. */
export function fixed<const Parameters extends readonly Parameter[]>(
  parameters: Parameters,
  run: (...args: Arguments<Parameters>) => Value,
): Callable {
  return (args) => {
    if (args.length !== parameters.length) {
      throw new Error(`wrong number of arguments: want ${parameters.length}, got ${args.length}`);
    }
    return run(...convertAll(parameters, args));
  };
}

/** A template function with these parameters and then any number of `rest`, which `run` gets as one list. */
export function variadic<const Parameters extends readonly Parameter[], Rest extends Parameter>(
  parameters: Parameters,
  rest: Rest,
  run: (...args: [...Arguments<Parameters>, ParameterTypes[Rest][]]) => Value,
): Callable {
  return (args) => {
    if (args.length < parameters.length) {
      throw new Error(`wrong number of arguments: want at least ${parameters.length}, got ${args.length}`);
    }
    const others = args.slice(parameters.length).map((value) => as(rest, value));
    return run(...convertAll(parameters, args), others);
  };
}

/** A template function whose forms differ in their number of arguments. */
export function overloaded(forms: Readonly<Record<number, Callable>>): Callable {
  return (args) => {
    const form = forms[args.length];
    if (form) return form(args);
    throw new Error(`wrong number of arguments: want ${Object.keys(forms).join(" or ")}, got ${args.length}`);
  };
}
