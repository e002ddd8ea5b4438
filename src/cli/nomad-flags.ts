import type { Command, Option } from "commander";

const SHORTHANDS = new Map<string, readonly string[]>([
  ...["run", "plan", "validate", "status", "inspect", "stop", "start", "action"].map(
    (verb) => [verb, ["job", verb]] as const,
  ),
  ...["logs", "exec", "fs"].map((verb) => [verb, ["alloc", verb]] as const),
  ["version", ["--version"]],
]);

/** As in Nomad, `run` is short for `job run`. */
export function expandShorthand([first, ...rest]: string[]): string[] {
  return first === undefined ? [] : [...(SHORTHANDS.get(first) ?? [first]), ...rest];
}

function findOption(command: Command, flag: string): Option | undefined {
  return command.options.find((option) => option.long === flag || option.short === flag);
}

/** Commander's spelling of one flag. Go's flags take one dash or two, and switches may say `=true` or `=false`. */
function respell(command: Command, arg: string): { words: string[]; takesNext: boolean } {
  const [, name = "", value] = /^--?([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
  if (name === "help") return { words: ["--help"], takesNext: false };

  const option = findOption(command, `--${name}`) ?? findOption(command, `-${name}`);
  const flag = option?.long ?? option?.short;
  if (option && flag && (option.required || option.optional)) {
    return value === undefined
      ? { words: [flag], takesNext: option.required }
      : { words: [flag, value], takesNext: false };
  }
  const opposite = `--no-${option?.name() ?? name}`;
  if (value === "false" && findOption(command, opposite)) return { words: [opposite], takesNext: false };
  if (!option && findOption(command, opposite) && (value ?? "true") === "true") return { words: [], takesNext: false };
  if (flag && value === "false") return { words: [], takesNext: false };
  if (flag && (value === undefined || value === "true")) return { words: [flag], takesNext: false };
  // An unknown `-word` gets two dashes, so that the error suggests the nearest flag.
  return { words: [/^-[a-z][a-z-]{2}/.test(arg) ? `-${arg}` : arg], takesNext: false };
}

/** Whether all that follows the first argument belongs to another program, as in `alloc exec ID ls -l`. */
function wrapsProgram(command: Command): boolean {
  return command.registeredArguments.some((argument) => argument.variadic && argument.name() === "command");
}

/** Lets Nomad's users keep their habits: `-detach`, `-var=a=b` and `-verbose=true` all work. */
export function acceptNomadFlags(program: Command, args: string[]): string[] {
  const result: string[] = [];
  const rest = [...args];
  let command = program;
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const word = arg;
    if (word === "--") return [...result, word, ...rest];
    if (word.startsWith("-") && word !== "-") {
      const { words, takesNext } = respell(command, word);
      result.push(...words, ...(takesNext ? rest.splice(0, 1) : []));
      continue;
    }
    result.push(word);
    if (wrapsProgram(command)) break;
    command = command.commands.find((child) => child.name() === word || child.aliases().includes(word)) ?? command;
  }
  return [...result, ...rest];
}
