import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { freePort } from "./free-port.ts";
import { type Program, ROOT } from "./programs.ts";
import type { UserShell } from "./user-shell.ts";

/** What each long-running command prints once it can be used. */
const READY = { dev: /Ctrl-C/, server: /http:\/\/127/, agent: /is in region/ };

const unaligned = (text: string) => text.replace(/ +/g, " ");

export interface Reading {
  /** Where the commands are typed. */
  folder?: string;
  /** Changes the page's text first, as for a host name that it makes up. */
  edit?: (page: string) => string;
}

/**
 * Does what a page of the docs says, in order:
 * - an `hcl` block is saved under the name that ends the sentence before it;
 * - an `sh` block is a command that is left running, and replaces an earlier one with the same text;
 * - a `console` block has commands, each with lines that its output must hold.
 */
export async function followGuide(shell: UserShell, path: string, { folder = shell.home, edit }: Reading = {}) {
  const port = await freePort();
  shell.address = `http://127.0.0.1:${port}`;
  const written = readFileSync(join(ROOT, path), "utf8");
  const page = (edit?.(written) ?? written).replaceAll("http://127.0.0.1:4646", shell.address);
  const running = new Map<string, Program>();

  async function leaveRunning(line: string) {
    running.get(line)?.signal("SIGINT");
    await running.get(line)?.ended;
    const [, verb] = /drover (\w+)/.exec(line);
    const program = shell.type(verb === "agent" ? `env ${line}` : `${line} --port ${port}`, folder);
    running.set(line, program);
    await program.says(READY[verb]);
  }

  async function run(line: string, shown: string[]) {
    const { code, output } = await shell.typeInSession(line, folder).ended;
    expect(code, `${line}\n${output}`).toBe(Number(/# exits (\d)/.exec(line)?.[1] ?? 0));
    for (const expected of shown) expect(unaligned(output), line).toContain(unaligned(expected));
  }

  const blocks = [...page.matchAll(/(?:as\s`([^`]+)`:\n\n)?^```(\w*)\n(.*?)^```/gms)];
  expect(blocks.length).toBeGreaterThan(2);
  for (const [, name, language, text] of blocks) {
    if (name) writeFileSync(join(folder, name), text);
    if (language === "sh") await leaveRunning(text.trim());
    if (language !== "console") continue;
    for (const step of text.split(/^\$ /m).slice(1)) {
      const [line, ...shown] = step.trim().split("\n");
      await run(line, shown);
    }
  }
}
