import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { navigate } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Dialog } from "../parts/dialog.tsx";
import { closeDialog, openDialog } from "./open-dialog.ts";

const SHORTCUTS: readonly { keys: string; meaning: string; act?(): void }[] = [
  { keys: "/", meaning: "Search", act: () => openDialog.set("search") },
  { keys: "g c", meaning: "Go to the cluster map", act: () => navigate(pages.map()) },
  { keys: "g j", meaning: "Go to the jobs", act: () => navigate(pages.jobs()) },
  { keys: "g r", meaning: "Run a job", act: () => navigate(pages.run()) },
  { keys: "?", meaning: "Show this list", act: () => openDialog.set("keys") },
  { keys: "← →", meaning: "Move among the nodes of a datacenter" },
  { keys: "Space", meaning: "Select a node" },
  { keys: "Ctrl Enter", meaning: "Plan the job in the editor" },
  { keys: "Esc", meaning: "Close a dialog" },
];

export function useShortcuts(): void {
  useLayoutEffect(() => {
    let previous = "";
    const onKey = (event: KeyboardEvent): void => {
      const target = event.target as Element;
      const typing = target.closest("input:not([type=checkbox]), textarea, select, dialog") !== null;
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const shortcut = SHORTCUTS.find(({ keys }) => keys === event.key || keys === `${previous} ${event.key}`);
      previous = event.key;
      if (!shortcut?.act) return;
      event.preventDefault();
      shortcut.act();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

export function ShortcutList(): VNode {
  return (
    <Dialog title="Keyboard shortcuts" onClose={closeDialog}>
      <dl class="shortcuts">
        {SHORTCUTS.map(({ keys, meaning }) => (
          <div key={keys}>
            <dt>{meaning}</dt>
            <dd>
              {keys.split(" ").map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
      <div class="actions end">
        <button type="button" onClick={closeDialog}>
          Close
        </button>
      </div>
    </Dialog>
  );
}
