// `script` gives the command a real terminal.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { shellWord } from "../../src/cli/terminal/wording.ts";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";

const PASSPHRASE = "correct horse ✓";
const [CTRL_C, CTRL_D, BACKSPACE] = ["\u0003", "\u0004", "\u007f"];

let cluster: Cluster;

const word = async () => (await cluster.api("/v1/var/db")).Items.word;
const say = (text: string) => cluster.api("/v1/var/db", { Items: { word: text } });

/** Types each answer once its question is shown. */
async function inTerminal(args: string, ...dialogue: [RegExp, string][]) {
  const line = `${DROVER.map(shellWord).join(" ")} snapshot ${args}`;
  const program = cluster.launch(["script", "-qec", line, "/dev/null"], { input: null, env: { NO_COLOR: "1" } });
  for (const [question, keys] of dialogue) {
    await program.says(question);
    program.child.stdin?.write(keys);
  }
  return program.ended;
}

beforeAll(async () => {
  cluster = await Cluster.start();
  await say("saved");
});
afterAll(() => cluster?.stop());

test("save leaves no file if the passphrases differ or are empty, or the user gives up", async () => {
  const save = (first: string, second: string) => inTerminal("save a.snap", [/with:/, first], [/again:/, second]);
  const refusal = (words: string) => ({ code: 1, stdout: expect.stringContaining(words) });
  expect(await save("one\r", "two\r")).toMatchObject(refusal("differ"));
  expect(await save("\r", "\r")).toMatchObject(refusal("--no-encrypt"));
  expect(await save("one\r", `on${CTRL_C}`)).toMatchObject(refusal("Cancelled"));
  expect(await save("one\r", CTRL_D)).toMatchObject(refusal("Cancelled"));
  expect(existsSync(join(cluster.dir, "a.snap"))).toBe(false);
});

test("save encrypts by default, with a passphrase that is typed twice and never shown", async () => {
  const corrected = `${PASSPHRASE}x${BACKSPACE}\r`;
  const { code, stdout } = await inTerminal("save a.snap", [/with:/, corrected], [/again:/, `${PASSPHRASE}\r`]);
  expect(code).toBe(0);
  expect(stdout).not.toContain("horse");
  const phrase = cluster.file("phrase", PASSPHRASE);
  expect(await cluster.json("snapshot", "inspect", "--passphrase-file", phrase, "a.snap")).toMatchObject({
    Encrypted: true,
  });
});

test("restore asks for the passphrase once, shows what it would do, and goes ahead on a yes", async () => {
  await say("later");
  const { code, stdout } = await inTerminal(
    "restore a.snap",
    [/passphrase:/, `${PASSPHRASE}\r`],
    [/changes are undone +default\/db[\s\S]*\[y\/N\]/, "y\r"],
  );
  expect(code).toBe(0);
  expect(stdout).not.toContain("horse");
  expect(await word()).toBe("saved");
});

test("any other answer changes nothing, and --yes is not asked", async () => {
  expect(await inTerminal("save --no-encrypt plain.snap")).toMatchObject({ code: 0 });
  await say("later");
  for (const keys of ["\r", "n\r", CTRL_D, CTRL_C]) {
    expect((await inTerminal("restore plain.snap", [/\[y\/N\]/, keys])).code).not.toBe(0);
  }
  expect(await inTerminal("restore --dry-run plain.snap")).toMatchObject({ code: 0 });
  expect(await word()).toBe("later");

  expect(await inTerminal("restore --yes plain.snap")).toMatchObject({ code: 0 });
  expect(await word()).toBe("saved");
});
