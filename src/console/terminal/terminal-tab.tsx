import type { TargetedEvent, VNode } from "preact";
import { useState } from "preact/hooks";
import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import type { AllocationReply } from "../../model/replies/allocation.ts";
import { nodeRoute } from "../allocation/node-route.ts";
import { jobRoute } from "../data/client.ts";
import { type Need, need } from "../data/rights.tsx";
import { useParameter } from "../navigation/location.ts";
import { Action } from "../parts/action.tsx";
import { Choice } from "../parts/fields.tsx";
import { GuardedButton } from "../parts/guarded-button.tsx";
import { Panel } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { useModule } from "../parts/use-module.ts";
import type { Ending } from "./session.ts";
import { type Session, SessionView } from "./session-view.tsx";

type Task = NonNullable<AllocationReply["Job"]>["TaskGroups"][number]["Tasks"][number];

interface StartProps {
  alloc: AllocationReply;
  task: string;
  disabled: boolean;
  onStart(session: Session): void;
}

/** One word is a program, which an image without a shell can run too. Anything more is for the shell. */
function commandOf(line: string): string[] {
  return /^[\w./-]+$/.test(line) ? [line] : ["/bin/sh", "-c", line];
}

/** As the version that the allocation runs has it, which is what the server goes by. */
function taskOf(alloc: AllocationReply, task: string): Task | undefined {
  return alloc.Job?.TaskGroups.find(({ Name }) => Name === alloc.TaskGroup)?.Tasks.find(({ Name }) => Name === task);
}

function needsToRun(alloc: AllocationReply, task: string): Need[] {
  const exec = need.inNamespace(alloc.Namespace, "alloc-exec");
  if (capabilitiesOf(taskOf(alloc, task)?.Driver).isolatesTasks) return [exec];
  return [exec, need.inNamespace(alloc.Namespace, "alloc-node-exec")];
}

function CommandForm({ alloc, task, disabled, onStart }: StartProps): VNode {
  const [line, setLine] = useState("/bin/sh");
  const start = (event: TargetedEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const command = JSON.stringify(commandOf(line.trim()));
    onStart({
      title: `Terminal in ${task}`,
      path: nodeRoute("/v1/client/allocation/:id/exec", alloc, { task, command }),
    });
  };
  return (
    <form class="actions command" onSubmit={start}>
      <input
        aria-label="Command"
        required
        autocapitalize="off"
        spellcheck={false}
        value={line}
        onInput={(event) => setLine(event.currentTarget.value)}
      />
      <GuardedButton needs={needsToRun(alloc, task)} type="submit" class="primary" disabled={disabled}>
        Open a terminal
      </GuardedButton>
    </form>
  );
}

function TaskActions({ alloc, task, disabled, onStart }: StartProps): VNode | null {
  const actions = taskOf(alloc, task)?.Actions ?? [];
  if (actions.length === 0) return null;
  const run = async (action: string): Promise<string> => {
    const path = jobRoute("/v1/job/:id/action", alloc, { action, task, allocID: alloc.ID });
    onStart({ title: `Action ${action} in ${task}`, path });
    return "";
  };
  return (
    <div class="actions">
      <span class="muted">Its actions</span>
      {actions.map(({ Name, Command, Args }) => (
        <Action
          key={Name}
          label={Name}
          title={`Run ${Name}?`}
          verb="Run"
          needs={needsToRun(alloc, task)}
          disabled={disabled}
          run={() => run(Name)}
        >
          <p>
            This runs in the task {task} of {alloc.Name}, on {alloc.NodeName}:
          </p>
          <pre class="diff">{[Command, ...Args].join(" ")}</pre>
        </Action>
      ))}
    </div>
  );
}

/** The address names only the task, so that no link can start a command. */
export function TerminalTab({ alloc }: { alloc: AllocationReply }): VNode {
  const screen = useModule(() => import("./screen.ts"));
  const [chosen, choose] = useParameter("task");
  const [latest, setLatest] = useState<{ number: number; session: Session; ending: Ending | null } | null>(null);
  const tasks = Object.keys(alloc.AllocatedResources.Tasks);
  const running = tasks.filter((name) => alloc.TaskStates?.[name]?.State === "running");
  const task = tasks.includes(chosen) ? chosen : (running[0] ?? tasks[0] ?? "");
  const start: StartProps = {
    alloc,
    task,
    disabled: !running.includes(task) || latest?.ending === null,
    onStart: (session) => setLatest({ number: (latest?.number ?? 0) + 1, session, ending: null }),
  };
  const choice = <Choice label="Task" value={task} options={tasks.map((name) => [name, name])} onChange={choose} />;
  return (
    <>
      <Panel title="Run a command" actions={choice}>
        {!running.includes(task) && <p class="notice">The task {task} is not running, so nothing can be run in it.</p>}
        <CommandForm {...start} />
        <TaskActions {...start} />
      </Panel>
      {latest && (
        <Await value={screen} what="terminal">
          {({ openScreen }) => (
            <SessionView
              key={latest.number}
              session={latest.session}
              open={openScreen}
              ending={latest.ending}
              onEnd={(ending) => setLatest({ ...latest, ending })}
            />
          )}
        </Await>
      )}
    </>
  );
}
