import { Refusal } from "../../../model/refusal.ts";
import type { TaskCgroup } from "../../cgroups/task-cgroup.ts";
import { RESERVE_DIVISOR } from "../../files/log-files.ts";
import { readText } from "../../files/state-file.ts";
import type { Launch } from "./launch.ts";

export const WRAPPER_PROGRAMS = ["setsid", "mkfifo", "dd"];

const OOM_SCORE_FILE = "/proc/self/oom_score_adj";

/**
 * Supervises one run of a task, with or without an agent. It starts in the log folder, with the two newest log files
 * as its stdout and stderr. Its arguments are the run's folder, the task's name, the size and number of log files, the
 * index and size of each open log, the working directory, and a command that ends in `sh -s`, which reads
 * `launchScript` from stdin. Once the task has exited, all that it left is killed, and the logs are copied to their end.
 * A process that has escaped may hold them open, so that gets `patience` seconds.
 *
 * The task writes to FIFOs, so `> /dev/stderr` truncates nothing. `dd` copies straight to the current file until only
 * its reserve is left. From there each read is set aside as a piece, of which `left` bytes are still to be `put`: what
 * ends the file's last line is appended, and the rest begins the next file, after any line that did not fit. A new file
 * is moved into place, which follows no link that a task has left under its name. Where the disk has no room for a
 * file, output is read and dropped.
 */
const SUPERVISING_SCRIPT = `
run=$1 task=$2 limit=$3 files=$4
take() {
  tally=$(exec dd bs="$1" count="$2" 2>&1 >&5)
  case $tally in "0+0 records in"* | "") return 1 ;; esac
  tally=\${tally##*records out?}
  taken=\${tally%% *}
}
put() {
  tail -c $left "$piece" | head -c $1 >&4
  size=$((size + $1)) left=$((left - $1))
}
ends_line() { [ $(tail -c 1 $log | wc -l) -eq 1 ]; }
move_line() {
  ! ends_line && [ $(head -n 1 $log | wc -l) -eq 1 ] && tail -n 1 $log >"$next" || return
  size=$(($(wc -c <"$next")))
  truncate -s -$size $log
}
rotate() {
  move_line || { size=0; rm -f "$next"; }
  index=$((index + 1))
  [ -w . ] || chmod u+rwx .
  rm -f "$name.$((index - files))"
  command exec 4>>"$next" && mv -fT "$next" "$name.$index" || exec 4>/dev/null
}
copy() {
  name=./$task.$1 next=$run/$1.next piece=$run/$1.piece log=/proc/self/fd/4 index=$2 size=$3 left=0
  exec 4>&1 >/dev/null 2>&1
  while :; do
    blocks=$(((limit - limit / ${RESERVE_DIVISOR} - size) / 4096))
    if [ $blocks -gt 0 ] && [ $left -gt 0 ]; then
      put $((left < blocks * 4096 ? left : blocks * 4096))
    elif [ $blocks -gt 0 ]; then
      take 4096 $blocks 5>&4 || return
      size=$((size + taken))
    elif [ $left -eq 0 ]; then
      command exec 5>"$piece" || exec 5>/dev/null
      take 65536 1 || return
      left=$taken
    elif [ $size -ge $limit ] || ends_line; then
      rotate
    else
      ending=$(($(tail -c $left "$piece" | head -n 1 | head -c $((limit - size)) | wc -c)))
      if [ $ending -gt 0 ]; then put $ending; else rotate; fi
    fi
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
(exec >"$run/stdout" 2>"$run/stderr"; join_cgroup && cd "$cwd" && exec "$@")
code=$?
was_oom_killed && true >"$run/oom"
echo $code 1<>"$run/exit"
kill_the_rest
(sleep $patience; kill -9 0) &
wait $out $err
kill -9 0
`;

/** The wrapper writes over these blanks, which works even if the disk has filled up by then. */
export const BLANK_EXIT_RECORD = "    ";

/** Any daemon escapes a process group, so the logs are not waited for long. */
const WITHOUT_CGROUP = `
patience=2
join_cgroup() { :; }
was_oom_killed() { false; }
kill_the_rest() { read -r pid <"$run/pid" && kill -9 "-$pid"; }`;

/** The shell that runs this moves itself, and it starts no program for that. */
export function joiningScript({ files }: TaskCgroup): string {
  return files.entrances.map((file) => `echo 0 >${quote(file)}`).join(" && ");
}

/** The wrapper itself stays outside the task's cgroup, so it is never what is killed for memory. */
export function wrapperScript(cgroup: TaskCgroup | null): string {
  if (cgroup === null) return WITHOUT_CGROUP + SUPERVISING_SCRIPT;
  const { memoryEvents, closing, members } = cgroup.files;
  return `
patience=20
join_cgroup() { ${joiningScript(cgroup)}; }
was_oom_killed() {
  while read -r name count; do [ "$name" = oom_kill ] && [ "$count" != 0 ] && return; done <${quote(memoryEvents)}
  false
}
kill_the_rest() {
  echo ${closing.value} >${quote(closing.file)}
  while read -r pid; do [ "$pid" = 0 ] || kill -9 "$pid"; done <${quote(members)}
}${SUPERVISING_SCRIPT}`;
}

/** Says its pid, which the task will keep. If the agent dies before it sends the rest, the run counts as failed. */
export const GREETING_SCRIPT = "trap 'exit 126' EXIT; echo $$ >&3\n";

export function quote(text: string): string {
  if (text.includes("\0")) throw new Refusal(400, "a task's command and environment cannot hold a NUL character");
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** A task must not inherit the agent's shelter from the kernel, or it could not be killed at its memory limit. */
function oomScoreScript(asked: number): string {
  const isInherited = asked === 0 && Number(readText(OOM_SCORE_FILE)) >= 0;
  return isInherited ? "" : `echo ${asked} >${OOM_SCORE_FILE} || exit`;
}

/**
 * The environment goes this way so that it is in no command line, and reaches no program that runs before the
 * task's user is set. The braces keep a script that was cut short from running in part.
 */
export function launchScript(launch: Launch, command: readonly string[], redirections: string): string {
  const { env, innerCwd, oomScoreAdjustment = 0 } = launch;
  const settings = Object.entries(env).map(([name, value]) => ({ name, word: quote(`${name}=${value}`) }));
  const isShellName = ({ name }: { name: string }): boolean => /^[a-z_]\w*$/i.test(name);
  const exports = settings.filter(isShellName).map(({ word }) => word);
  const others = settings.filter((setting) => !isShellName(setting)).map(({ word }) => word);
  const unset = env.PATH === undefined ? ["-u", "PATH"] : [];
  const beyondShell = unset.length + others.length > 0 ? ["/usr/bin/env", ...unset, "--", ...others] : [];
  const words = [...beyondShell, ...command.map(quote)];
  return `{
${innerCwd === undefined ? "" : `cd ${quote(innerCwd)} || exit`}
${oomScoreScript(oomScoreAdjustment)}
unset OLDPWD LC_ALL
${exports.length > 0 ? `export ${exports.join(" ")}` : ""}
exec ${words.join(" ")} ${redirections}
}
`;
}
