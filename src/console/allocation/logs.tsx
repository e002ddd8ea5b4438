import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { AllocationReply } from "../../model/replies/allocation.ts";
import { presence } from "../data/use-live.ts";
import { useParameter } from "../navigation/location.ts";
import { Badge } from "../parts/badge.tsx";
import { Check, Choice, type Option } from "../parts/fields.tsx";
import { Panel } from "../parts/layout.tsx";
import { useShared } from "../parts/shared-value.ts";
import { nodeRoute } from "./node-route.ts";
import { type LogPath, useTail } from "./use-tail.ts";

const TAIL_BYTES = 100_000;

function LogView({ path, paused }: { path: LogPath; paused: boolean }): VNode {
  const hidden = useShared(presence) === "hidden";
  const { text, state, fault } = useTail(paused || hidden ? null : path);
  const view = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) view.current?.scrollTo(0, view.current.scrollHeight);
  }, [text]);
  const onScroll = (): void => {
    const element = view.current;
    if (element) atEnd.current = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
  };
  return (
    <>
      {fault && <p class="notice warn">{fault}</p>}
      <pre ref={view} class="log" role="log" aria-live="off" onScroll={onScroll}>
        {text || (state === "live" && <span class="muted">Nothing has been written to this log yet.</span>)}
      </pre>
      <p>
        <Badge word={paused ? "paused" : state} tone={state === "live" && !paused ? "good" : "quiet"} />
      </p>
    </>
  );
}

export function Logs({ alloc }: { alloc: AllocationReply }): VNode {
  const tasks = Object.keys(alloc.AllocatedResources.Tasks);
  const [chosenTask, setTask] = useParameter("task");
  const [chosenStream, setStream] = useParameter("stream");
  const [following, setFollowing] = useState(true);
  const task = chosenTask || tasks[0] || "";
  const type = chosenStream || "stdout";
  const path = nodeRoute("/v1/client/fs/logs/:id", alloc, {
    task,
    type,
    follow: true,
    origin: "end",
    offset: TAIL_BYTES,
  });
  const options = (names: string[]): Option[] => names.map((name) => [name, name]);
  const controls = (
    <>
      <Check label="Follow" on={following} onChange={setFollowing} />
      <Choice label="Task" value={task} options={options(tasks)} onChange={setTask} />
      <Choice label="Stream" value={type} options={options(["stdout", "stderr"])} onChange={setStream} />
    </>
  );
  return (
    <Panel title="Log" actions={controls}>
      <LogView key={path} path={path} paused={!following} />
    </Panel>
  );
}
