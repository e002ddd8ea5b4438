import type { VNode } from "preact";
import type { Fault } from "./faults.ts";

interface EditorProps {
  id: string;
  label: string;
  value: string;
  placeholder: string;
  leastLines: number;
  faults: readonly Fault[];
  onChange(value: string): void;
}

export function focusEditor(editorId: string): void {
  document.getElementById(editorId)?.focus({ preventScroll: true });
}

/** Puts the caret on a line of an editor, and brings that line into view. */
export function goToLine(editorId: string, line: number): void {
  const area = document.getElementById(editorId);
  if (!(area instanceof HTMLTextAreaElement)) return;
  const before = area.value.split("\n").slice(0, line - 1);
  const offset = before.reduce((sum, text) => sum + text.length + 1, 0);
  area.focus({ preventScroll: true });
  area.setSelectionRange(offset, offset);
  area.parentElement?.querySelector(`[data-line="${line}"]`)?.scrollIntoView({ block: "center" });
}

/** A text area as tall as its text, with numbered lines and a mark behind each line that has a fault. */
export function Editor({ id, label, value, placeholder, leastLines, faults, onChange }: EditorProps): VNode {
  const lineCount = value.split("\n").length;
  const marked = new Set(faults.flatMap((fault) => fault.line ?? []));
  return (
    <div class="editor">
      <div>
        {[...marked].map((line) => (
          <mark key={line} data-line={line} style={{ "--line-number": line }} />
        ))}
        <pre aria-hidden="true">{Array.from({ length: lineCount }, (_, index) => index + 1).join("\n")}</pre>
        <textarea
          id={id}
          aria-label={label}
          aria-invalid={faults.length > 0}
          rows={Math.max(leastLines, lineCount + 1)}
          wrap="off"
          spellcheck={false}
          autocapitalize="off"
          placeholder={placeholder}
          value={value}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      </div>
    </div>
  );
}
