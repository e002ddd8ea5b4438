import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { isLive } from "../../model/client-status.ts";
import { own } from "../../model/own.ts";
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
const AT_END_PIXELS = 4;

function isBeingRead(view: HTMLElement | null): boolean {
  if (!view) return false;
  const selection = getSelection();
  const hasSelection = selection?.isCollapsed === false && view.contains(selection.anchorNode);
  return hasSelection || view.scrollHeight - view.scrollTop - view.clientHeight > AT_END_PIXELS;
}

function LogView({ path, follows, hasEnded }: { path: LogPath; follows: boolean; hasEnded: boolean }): VNode {
  const hidden = useShared(presence) === "hidden";
  const { text, state, fault } = useTail(hidden ? null : path, follows);
  const view = useRef<HTMLPreElement>(null);
  const [, redraw] = useState({});
  // New lines push old ones out at the top, so the text stands still for as long as it is being read.
  const shown = useRef(text);
  if (!shown.current || (follows && !isBeingRead(view.current))) shown.current = text;
  const isBehind = follows && shown.current !== text;

  const scrollToEnd = (): void => view.current?.scrollTo(0, view.current.scrollHeight);
  useLayoutEffect(scrollToEnd, [shown.current]);
  const catchUp = (): void => {
    getSelection()?.removeAllRanges();
    scrollToEnd();
    view.current?.focus();
    redraw({});
  };
  const word = follows ? state : "paused";
  return (
    <>
      {fault && <p class="notice warn">{fault}</p>}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it. */}
      <pre ref={view} class="log" role="log" aria-live="off" tabIndex={0} onScroll={() => isBehind && redraw({})}>
        {shown.current === "" ? <span class="muted">Nothing has been written to this log.</span> : shown.current}
      </pre>
      <div class="actions">
        <Badge word={hasEnded ? "ended" : word} tone={word === "live" && !hasEnded ? "good" : "quiet"} />
        {isBehind && (
          <button type="button" class="plain" onClick={catchUp}>
            Show new lines
          </button>
        )}
      </div>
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
  const path = nodeRoute("/v1/client/fs/logs/:id", alloc, { task, type, origin: "end", offset: TAIL_BYTES });
  const isOver = !isLive(alloc) && alloc.ClientStatus !== "unknown";
  const hasEnded = isOver || own(alloc.TaskStates ?? {}, task)?.State === "dead";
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
      <LogView key={path} path={path} follows={following} hasEnded={hasEnded} />
    </Panel>
  );
}
