import type { Terminal } from "@xterm/xterm";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Badge } from "../parts/badge.tsx";
import { Check } from "../parts/fields.tsx";
import { Panel } from "../parts/layout.tsx";
import type { openScreen } from "./screen.ts";
import { type Ending, type ExecPath, runSession } from "./session.ts";

/** A phone's keyboard lacks these. */
const KEYS = { Esc: "\x1b", Tab: "\t", "Ctrl C": "\x03", "Ctrl D": "\x04", Up: "\x1b[A" };

export interface Session {
  readonly title: string;
  readonly path: ExecPath;
}

interface SessionProps {
  session: Session;
  open: typeof openScreen;
  /** Null while it runs. */
  ending: Ending | null;
  onEnd(ending: Ending): void;
}

function EndingBadge({ ending }: { ending: Ending | null }): VNode {
  if (ending === null) return <Badge word="open" tone="busy" />;
  if ("cause" in ending) return <Badge word="closed" tone="warn" />;
  return <Badge word={`exit code ${ending.exitCode}`} tone={ending.exitCode === 0 ? "good" : "bad"} />;
}

export function SessionView({ session, open, ending, onEnd }: SessionProps): VNode {
  const host = useRef<HTMLDivElement>(null);
  const joined = useRef<{ terminal: Terminal; hangUp(): void }>(null);
  const [spoken, setSpoken] = useState(false);
  useLayoutEffect(() => {
    if (!host.current) return;
    const terminal = open(host.current);
    const hangUp = runSession(session.path, terminal, onEnd);
    joined.current = { terminal, hangUp };
    // The question that started an action gives the focus back to its button as it closes.
    const focusing = setTimeout(() => terminal.focus());
    return () => {
      clearTimeout(focusing);
      hangUp();
      terminal.dispose();
    };
  }, []);

  const speak = (on: boolean): void => {
    if (joined.current) joined.current.terminal.options.screenReaderMode = on;
    setSpoken(on);
  };
  const press = (bytes: string): void => {
    joined.current?.terminal.input(bytes);
    joined.current?.terminal.focus();
  };
  const close = (): void => {
    joined.current?.hangUp();
    onEnd({ cause: "you closed it" });
  };
  const controls = (
    <>
      <Check label="Screen reader" on={spoken} onChange={speak} />
      {Object.entries(KEYS).map(([key, bytes]) => (
        <button key={key} type="button" class="touch-key" disabled={ending !== null} onClick={() => press(bytes)}>
          {key}
        </button>
      ))}
      <button type="button" disabled={ending !== null} onClick={close}>
        Close
      </button>
    </>
  );
  return (
    <Panel title={session.title} beside={<EndingBadge ending={ending} />} actions={controls}>
      {ending && "cause" in ending && (
        <p class="notice warn" role="alert">
          The session is over: {ending.cause}
        </p>
      )}
      <div ref={host} class="screen" />
      <p class="muted">
        <kbd>Shift</kbd> <kbd>Tab</kbd> moves the focus out. Leaving this tab ends the command.
      </p>
    </Panel>
  );
}
