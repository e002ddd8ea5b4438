import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { withScriptedStyles } from "./styles-by-script.ts";

/** Opens a terminal that fills `host`, and follows its size until it is disposed of. */
export function openScreen(host: HTMLElement): Terminal {
  const { fontFamily, color, backgroundColor } = getComputedStyle(host);
  const terminal = new Terminal({
    fontFamily,
    fontSize: 13,
    scrollback: 5000,
    theme: { foreground: color, background: backgroundColor },
    // What a task prints stays text, even if it marks it as a link.
    linkHandler: { activate: () => {} },
  });
  const fitting = new FitAddon();
  const resizing = new ResizeObserver(() => fitting.fit());
  terminal.loadAddon(fitting);
  terminal.loadAddon({ activate: () => resizing.observe(host), dispose: () => resizing.disconnect() });
  // A shell needs Tab, so Shift Tab is the way out. Once the command has ended, every key is the browser's.
  terminal.attachCustomKeyEventHandler(
    ({ key, shiftKey }) => !terminal.options.disableStdin && !(key === "Tab" && shiftKey),
  );
  withScriptedStyles(() => terminal.open(host));
  fitting.fit();
  return terminal;
}
