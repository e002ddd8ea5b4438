// These install the package's dependencies, so they need git and an npm registry, and `node22` and `node24`.
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { ROOT, run, temporaryFolder } from "../support/programs.ts";
import { UserShell } from "../support/user-shell.ts";

const INSTALL_TIMEOUT_MS = 600_000;
const dir = temporaryFolder();
const source = join(dir, "source");

async function succeed(cwd: string, ...command: string[]) {
  const env = { npm_config_update_notifier: "false", NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS };
  const { code, stdout, output } = await run(command, { cwd, env });
  expect(code, output).toBe(0);
  return stdout;
}

// A copy of the working tree, so that building it disturbs no other test's dist/.
beforeAll(async () => {
  const files = (await succeed(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")).split(
    "\0",
  );
  for (const file of files.filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(source, file));
  await succeed(source, "git", "init");
  await succeed(source, "git", "add", ".");
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  await succeed(source, "git", ...author, "commit", "-m", "The working tree");
});
afterAll(() => rmSync(dir, { recursive: true, force: true }));

/** The page, and the script that it names. */
async function expectConsole(address: string) {
  const page = await (await fetch(`${address}/ui/`)).text();
  const script = await fetch(new URL(/<script[^>]* src="([^"]+)"/.exec(page)[1], `${address}/ui/`));
  expect(script.headers.get("Content-Type")).toContain("javascript");
  expect(await script.text()).toContain("Sign in");
}

async function expectDevWorks(project: string, node: string) {
  const shell = new UserShell([node, join(project, "node_modules/.bin/drover")]);
  try {
    const dev = await shell.startDev();
    await expectConsole(shell.address);
    await eventually(async () => (await shell.type("drover alloc logs --job hello").ended).output).toContain(
      "Hello from",
    );
    const example = join(project, "node_modules/drover/examples/change-pool.nomad.hcl");
    expect((await shell.type(`drover job plan '${example}'`).ended).output).toContain("1 to place");
    const inside = await shell.type("drover alloc exec --job hello printenv NOMAD_JOB_ID").ended;
    expect(inside.output).toBe("hello\n");
    dev.signal("SIGINT");
    expect(await dev.ended).toMatchObject({ code: 0, stderr: "" });
  } finally {
    await shell.close();
  }
}

async function pack() {
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  const [{ filename }] = JSON.parse(await succeed(source, "npm", "pack", "--json", "--pack-destination", dir));
  return join(dir, filename);
}

// Both ways run the same build, so one of them is enough for each version of Node.js.
describe.each([
  ["a packed archive", pack, ["node", "node22"]],
  ["a git URL", async () => `git+file://${source}`, ["node24"]],
])("installed from %s", (name, specifier, nodes) => {
  const project = join(dir, name);

  beforeAll(async () => {
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), "{}");
    await succeed(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", await specifier());
  }, INSTALL_TIMEOUT_MS);

  test.each(nodes)("drover dev runs its job and serves the console, on %s", (node) => {
    return expectDevWorks(project, node);
  });
});
