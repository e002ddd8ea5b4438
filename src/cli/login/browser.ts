import { spawn } from "node:child_process";

const OPENERS: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};

/** A browser may run on for hours, so one that has not failed by now counts as open. */
const PATIENCE_MS = 1000;

/** False if there is no browser to open. */
export function openInBrowser(url: string): Promise<boolean> {
  const [command = "xdg-open", ...args] = OPENERS[process.platform] ?? [];
  // What is opened must be a page, and never an option or a file.
  if (!/^https?:\/\//.test(url)) return Promise.resolve(false);
  return new Promise((resolve) => {
    const opener = spawn(command, [...args, url], { stdio: "ignore", detached: true });
    const settle = (isOpen: boolean): void => {
      clearTimeout(timer);
      opener.unref();
      resolve(isOpen);
    };
    const timer = setTimeout(() => settle(true), PATIENCE_MS);
    opener.once("error", () => settle(false));
    opener.once("exit", (code) => settle(code === 0));
  });
}
