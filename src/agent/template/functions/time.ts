import { type FunctionTable, fixed, overloaded } from "../language/signature.ts";
import { Struct } from "../language/value.ts";

const RFC_3339 = "2006-01-02T15:04:05Z07:00";

const MONTHS = "January February March April May June July August September October November December".split(" ");
const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

/** The pieces of Go's reference time, each before any shorter one that it starts with. */
const LAYOUT_PIECE =
  /January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|2006|[Z-]07(?::?00){0,2}|[.,](?:0+|9+)(?!\d)|_2(?!006)|0[1-6]|15|[1-5]|PM|pm/g;

function piecesOf(date: Date): Map<string, string> {
  const [month, day] = [MONTHS[date.getUTCMonth()] ?? "", DAYS[date.getUTCDay()] ?? ""];
  const hour = date.getUTCHours();
  const numbered = [
    date.getUTCMonth() + 1,
    date.getUTCDate(),
    hour % 12 || 12,
    date.getUTCMinutes(),
    date.getUTCSeconds(),
  ];
  const pieces = new Map([
    ["January", month],
    ["Jan", month.slice(0, 3)],
    ["Monday", day],
    ["Mon", day.slice(0, 3)],
    ["MST", "UTC"],
    ["2006", String(date.getUTCFullYear())],
    ["06", String(date.getUTCFullYear()).slice(-2)],
    ["_2", String(date.getUTCDate()).padStart(2)],
    ["15", String(hour).padStart(2, "0")],
    ["PM", hour < 12 ? "AM" : "PM"],
    ["pm", hour < 12 ? "am" : "pm"],
  ]);
  for (const [position, value] of numbered.entries()) {
    pieces.set(`${position + 1}`, String(value)).set(`0${position + 1}`, String(value).padStart(2, "0"));
  }
  return pieces;
}

/** Formats a time in UTC by one of Go's layouts, such as "2006-01-02". */
function formatTime(ms: number, layout: string): string {
  const date = new Date(ms);
  const pieces = piecesOf(date);
  return layout.replace(LAYOUT_PIECE, (piece) => {
    const known = pieces.get(piece);
    if (known !== undefined) return known;
    if (piece.startsWith("Z")) return "Z";
    if (piece.startsWith("-")) return piece.replace("-07", "+00");
    const digits = String(date.getUTCMilliseconds()).padStart(3, "0").padEnd(piece.length, "0");
    const fraction = (piece.charAt(0) + digits).slice(0, piece.length);
    return piece.endsWith("9") ? fraction.replace(/[.,]?0*$/, "") : fraction;
  });
}

function unixSeconds(ms: number): bigint {
  return BigInt(Math.floor(ms / 1000));
}

export function timeValue(ms: number): Struct {
  const methods = {
    Format: fixed(["string"], (layout) => formatTime(ms, layout)),
    Unix: fixed([], () => unixSeconds(ms)),
    UnixMilli: fixed([], () => BigInt(ms)),
    UTC: fixed([], () => timeValue(ms)),
  };
  const text = formatTime(ms, "2006-01-02 15:04:05.999 -0700 MST");
  return new Struct("time.Time", {}, { methods, text, encoded: formatTime(ms, RFC_3339) });
}

export const TIME_FUNCTIONS: FunctionTable = {
  timestamp: overloaded({
    0: () => formatTime(Date.now(), RFC_3339),
    1: fixed(["string"], (layout) =>
      layout === "unix" ? String(unixSeconds(Date.now())) : formatTime(Date.now(), layout),
    ),
  }),
};
