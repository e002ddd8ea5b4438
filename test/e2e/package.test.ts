// These install the package's dependencies, so they need git and an npm registry.
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT, run, temporaryFolder } from "../support/programs.ts";
import { UserShell } from "../support/user-shell.ts";

const INSTALL_TIMEOUT_MS = 600_000;
const dir = temporaryFolder();
const source = join(dir, "source");

async function succeed(cwd: string, ...command: string[]) {
  const { code, stdout, output } = await run(command, { cwd, env: { npm_config_update_notifier: "false" } });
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

async function expectInstallationRunsJob(name: string, specifier: string) {
  const project = join(dir, name);
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), "{}");
  await succeed(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", specifier);

  const shell = new UserShell([join(project, "node_modules/.bin/drover")]);
  try {
    const dev = await shell.startDev();
    const example = join(project, "node_modules/drover/examples/change-pool.nomad.hcl");
    const { code, output } = await shell.type(`drover job run --var pool=edge '${example}'`).ended;
    expect(code, output).toBe(0);
    const visits = await shell.type("drover alloc exec --job diary cat ../alloc/data/visits").ended;
    expect(visits.output).toBe("ran on charlie\n");
    dev.signal("SIGINT");
    expect((await dev.ended).code).toBe(0);
  } finally {
    await shell.close();
  }
}

test("installed from npm pack, drover dev runs a job", { timeout: INSTALL_TIMEOUT_MS }, async () => {
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  const [{ filename }] = JSON.parse(await succeed(source, "npm", "pack", "--json", "--pack-destination", dir));
  await expectInstallationRunsJob("from-tarball", join(dir, filename));
});

test("installed from a git URL, drover dev runs a job", { timeout: INSTALL_TIMEOUT_MS }, async () => {
  await expectInstallationRunsJob("from-git", `git+file://${source}`);
});
