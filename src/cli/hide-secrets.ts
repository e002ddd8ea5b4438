const SECRET_FLAG = /^(--?(?:join-|login-)?token)(=.*)?$/;

/** Every user of a machine can read a process's arguments, for as long as the process does not write over them. */
export function hideSecretArguments(): void {
  const { argv } = process;
  const shown = argv.map((argument, position) => {
    const [, previousFlag, previousValue] = SECRET_FLAG.exec(argv[position - 1] ?? "") ?? [];
    if (previousFlag && previousValue === undefined) return "*";
    return argument.replace(SECRET_FLAG, (_, flag, value) => (value === undefined ? flag : `${flag}=*`));
  });
  if (shown.some((argument, position) => argument !== argv[position])) process.title = shown.join(" ");
}
