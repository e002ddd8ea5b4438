import { ValueError } from "../error.ts";
import type { BinaryOperator } from "../syntax/tree.ts";
import { narrow, withoutRoundingNoise } from "../values/number.ts";
import { areEqual, asBool, asExactNumber, type Value } from "../values/value.ts";

type Arithmetic = "+" | "-" | "*" | "/" | "%";

export function applyUnary(operator: "-" | "!", operand: Value): Value {
  return operator === "!" ? !asBool(operand) : calculate("-", 0, asExactNumber(operand));
}

export function applyBinary(operator: BinaryOperator, left: Value, right: Value): Value {
  switch (operator) {
    case "==":
      return areEqual(left, right);
    case "!=":
      return !areEqual(left, right);
    case "&&":
      return [left, right].map(asBool).every(Boolean);
    case "||":
      return [left, right].map(asBool).some(Boolean);
    case "<":
      return asExactNumber(left) < asExactNumber(right);
    case "<=":
      return asExactNumber(left) <= asExactNumber(right);
    case ">":
      return asExactNumber(left) > asExactNumber(right);
    case ">=":
      return asExactNumber(left) >= asExactNumber(right);
    default:
      return calculate(operator, asExactNumber(left), asExactNumber(right));
  }
}

function calculate(operator: Arithmetic, left: number | bigint, right: number | bigint): number | bigint {
  if ((operator === "/" || operator === "%") && right === 0) throw new ValueError("This divides by zero.");
  const [a, b] = [Number(left), Number(right)];
  if (Number.isInteger(a) && Number.isInteger(b)) {
    const [x, y] = [BigInt(left), BigInt(right)];
    if (operator === "+") return narrow(x + y);
    if (operator === "-") return narrow(x - y);
    if (operator === "*") return narrow(x * y);
    if (operator === "%") return narrow(x % y);
    if (x % y === 0n) return narrow(x / y);
  }
  return withoutRoundingNoise({ "+": a + b, "-": a - b, "*": a * b, "/": a / b, "%": a % b }[operator]);
}
