/** The value is 0.DIGITS times ten to the power of `point`. There are no trailing zeros, and zero has no digits. */
interface Decimal {
  readonly digits: string;
  readonly point: number;
}

const EXACT_DIGITS = 100;

function decimalOf(magnitude: number, exact: boolean): Decimal {
  const [mantissa = "", exponent] = magnitude.toExponential(exact ? EXACT_DIGITS : undefined).split("e");
  return { digits: mantissa.replace(".", "").replace(/0+$/, ""), point: Number(exponent) + 1 };
}

/** Go rounds a tie to the even neighbour, where `toFixed` rounds it up. */
function round({ digits, point }: Decimal, keep: number): Decimal {
  if (keep >= digits.length) return { digits, point };
  if (keep < 0) return { digits: "", point: 1 };
  const kept = BigInt(digits.slice(0, keep));
  const dropped = digits.slice(keep);
  const roundsUp = dropped === "5" ? kept % 2n === 1n : dropped > "5";
  const rounded = String(roundsUp ? kept + 1n : kept);
  if (rounded === "0") return { digits: "", point: 1 };
  return { digits: rounded.replace(/0+$/, ""), point: point + rounded.length - keep };
}

function plain({ digits, point }: Decimal, decimals: number): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, "0") : "0";
  const fraction = point > 0 ? digits.slice(point) : "0".repeat(-point) + digits;
  return decimals > 0 ? `${whole}.${fraction.padEnd(decimals, "0")}` : whole;
}

function scientific({ digits, point }: Decimal, decimals: number): string {
  const exponent = String(Math.abs(point - 1)).padStart(2, "0");
  return `${plain({ digits, point: 1 }, decimals)}e${point < 1 ? "-" : "+"}${exponent}`;
}

function formatMagnitude(magnitude: number, style: "e" | "f" | "g", precision: number | undefined): string {
  const decimal = decimalOf(magnitude, precision !== undefined);
  const decimals = precision ?? 6;
  if (style === "e") return scientific(round(decimalOf(magnitude, true), decimals + 1), decimals);
  if (style === "f") return plain(round(decimalOf(magnitude, true), decimal.point + decimals), decimals);

  const significant = Math.max(decimals, 1);
  const rounded = precision === undefined ? decimal : round(decimal, significant);
  const exponent = rounded.point - 1;
  if (exponent < -4 || exponent >= significant) return scientific(rounded, rounded.digits.length - 1);
  return plain(rounded, rounded.digits.length - rounded.point);
}

/** As Go's `%e`, `%f` and `%g`. */
export function formatFloat(value: number, style: "e" | "f" | "g", precision?: number): string {
  if (Number.isNaN(value)) return "NaN";
  if (!Number.isFinite(value)) return value > 0 ? "+Inf" : "-Inf";
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  return sign + formatMagnitude(Math.abs(value), style, precision);
}
