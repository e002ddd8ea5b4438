import { Refusal } from "../../../model/refusal.ts";
import type { Launch } from "./launch.ts";

/**
 * Supervises one run of a task, with or without an agent. It starts in the log folder, with the two newest log files
 * as its stdout and stderr. Its arguments are the run's folder, the task's name, the size and number of log files, the
 * index and size of each open log, the working directory, and a command that ends in `sh -s`, which reads
 * `launchScript` from stdin. Once the task has exited, its process group is killed and the logs get 2 s to drain.
 *
 * The task writes to FIFOs, and `dd` copies no more than the current file has room for. So the logs stay within
 * their bounds and lose no byte in a rotation, and `> /dev/stderr` truncates nothing. A new file is moved into
 * place, which follows no link that a task has left under its name.
 */
export const WRAPPER_SCRIPT = `
run=$1 task=$2 limit=$3 files=$4
copy() {
  name=./$task.$1 next=$run/$1.next index=$2 size=$3
  exec 4>&1 >/dev/null 2>&1
  while :; do
    if [ $((limit - size)) -lt 16384 ]; then
      index=$((index + 1)) size=0
      rm -f "$name.$((index - files))"
      command exec 4>"$next" && mv -fT "$next" "$name.$index" || exec 4>/dev/null
    fi
    tally=$(exec dd bs=4096 count=$(((limit - size) / 4096)) 2>&1 >&4)
    case $tally in "0+0 records in"* | "") return ;; esac
    tally=\${tally##*records out?}
    size=$((size + \${tally%% *}))
  done
}
mkfifo -m 666 "$run/stdout" "$run/stderr" || exit
copy stdout "$5" "$6" <"$run/stdout" 3>&- &
out=$!
copy stderr "$7" "$8" <"$run/stderr" 3>&- >&2 &
err=$!
cwd=$9
shift 9
exec >/dev/null 2>&1
(exec >"$run/stdout" 2>"$run/stderr"; cd "$cwd" && exec "$@")
echo $? 1<>"$run/exit"
read -r pid <"$run/pid" && kill -9 "-$pid"
(sleep 2; kill -9 0) &
wait $out $err
kill -9 0
`;

/** Says its pid, which the task will keep. If the agent dies before it sends the rest, the run counts as failed. */
export const GREETING_SCRIPT = "trap 'exit 126' EXIT; echo $$ >&3\n";

export function quote(text: string): string {
  if (text.includes("\0")) throw new Refusal(400, "a task's command and environment cannot hold a NUL character");
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/**
 * The environment goes this way so that it is in no command line, and reaches no program that runs before the
 * task's user is set. The braces keep a script that was cut short from running in part.
 */
export function launchScript({ env }: Launch, command: readonly string[]): string {
  const settings = Object.entries(env).map(([name, value]) => ({ name, word: quote(`${name}=${value}`) }));
  const isShellName = ({ name }: { name: string }): boolean => /^[a-z_]\w*$/i.test(name);
  const exports = settings.filter(isShellName).map(({ word }) => word);
  const others = settings.filter((setting) => !isShellName(setting)).map(({ word }) => word);
  const words = [...(others.length > 0 ? ["/usr/bin/env", "--", ...others] : []), ...command.map(quote)];
  return `{
unset OLDPWD LC_ALL
export ${exports.join(" ")}
exec ${words.join(" ")} </dev/null 3>&-
}
`;
}
