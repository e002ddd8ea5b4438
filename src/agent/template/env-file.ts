const ASSIGNMENT = /^(?:export\s)?([^=]*)=(.*)$/s;
const NAME = /^[A-Za-z_][\w./]*$/;
/** A quoted stretch, a comment, plain text, or a quote that is never closed. */
const VALUE_PIECE = /"((?:[^"\\]|\\.)*)"|'([^']*)'|#.*|([^"'#]+)|(["'])/gs;

/** Between double quotes the escapes are JSON's. */
function resolveEscapes(text: string): string {
  return text.replace(/\\(?:u[\da-fA-F]{4}|.)/gs, (sequence) => {
    if (!/^\\(?:u.{4}|["\\/bfnrt])$/.test(sequence)) throw new Error("an escape in double quotes is not one of JSON's");
    return JSON.parse(`"${sequence}"`);
  });
}

function readValue(written: string): string {
  let value = "";
  // Unquoted space counts only if more of the value follows it.
  let space = "";
  for (const [, doubleQuoted, singleQuoted, plain, stray] of written.trimStart().matchAll(VALUE_PIECE)) {
    if (stray) throw new Error(`unmatched ${stray}`);
    const piece = doubleQuoted === undefined ? (singleQuoted ?? plain?.trimEnd()) : resolveEscapes(doubleQuoted);
    if (piece === undefined) break;
    if (piece !== "" || plain === undefined) value += space + piece;
    space = plain?.slice(piece.length) ?? "";
  }
  if (value.includes("\0")) throw new Error("a value cannot hold a NUL character");
  return value;
}

function readLine(line: string): [string, string] {
  const [, name, value = ""] = ASSIGNMENT.exec(line) ?? [];
  if (name === undefined) throw new Error("missing =");
  if (!NAME.test(name.trim())) {
    throw new Error("a name starts with a letter or _, and goes on with letters, digits and the characters _ . /");
  }
  return [name.trim(), readValue(value)];
}

/** Reads the output of a template with `env = true`. Its errors quote nothing, as the text is often secret. */
export function parseEnvFile(text: string): [string, string][] {
  return text.split("\n").flatMap((written, position) => {
    const line = written.trim();
    try {
      return line === "" || line.startsWith("#") ? [] : [readLine(line)];
    } catch (error) {
      throw new Error(`line ${position + 1} of the output is not NAME=value: ${(error as Error).message}`);
    }
  });
}
