const STYLE_CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Style = keyof typeof STYLE_CODES;

/** Text with a look. It stays apart from the escape codes until it is printed, so that only we can send any. */
export interface Styled {
  text: string;
  style: Style;
}

export type Text = string | number | Styled;

export function styled(style: Style, text: string | number): Styled {
  return { text: String(text), style };
}

// Control characters, and those that reorder or break a line.
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

export function escapeControls(text: string): string {
  return text.replace(
    UNPRINTABLE,
    (character) => SHORT_ESCAPES[character] ?? `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The characters that `text` shows, on one line. */
export function plain(text: Text): string {
  return escapeControls(typeof text === "object" ? text.text : String(text));
}

export function render(text: Text, stream: NodeJS.WriteStream): string {
  const { NO_COLOR, NOMAD_CLI_NO_COLOR, TERM } = process.env;
  const wantsColour = stream.isTTY && !NO_COLOR && !NOMAD_CLI_NO_COLOR && TERM !== "dumb";
  if (typeof text !== "object" || text.text === "" || !wantsColour) return plain(text);
  return `\u001b[${STYLE_CODES[text.style]}m${plain(text)}\u001b[0m`;
}
