import type { CallContext, HclFunction } from "../evaluation/scope.ts";
import type { Value } from "../values/value.ts";

export type FunctionTable = Record<string, HclFunction>;

type Converter = (value: Value) => unknown;
type Converted<Converters extends Converter[]> = { [Index in keyof Converters]: ReturnType<Converters[Index]> };

/** A function with one converter for each parameter. The last `optional` ones get null when left out. */
export function fixed<Converters extends Converter[]>(
  converters: [...Converters],
  body: (...args: [...Converted<Converters>, CallContext]) => Value,
  optional = 0,
): HclFunction {
  return {
    minArgs: converters.length - optional,
    maxArgs: converters.length,
    call: (values, context) => {
      const args = converters.map((convert, index) => convert(values[index] ?? null)) as Converted<Converters>;
      return body(...args, context);
    },
  };
}

/** A function of any number of arguments of one type. */
export function variadic<Arg>(
  minArgs: number,
  convert: (value: Value) => Arg,
  body: (args: Arg[], context: CallContext) => Value,
): HclFunction {
  return { minArgs, maxArgs: Number.POSITIVE_INFINITY, call: (values, context) => body(values.map(convert), context) };
}

export function asIs(value: Value): Value {
  return value;
}
