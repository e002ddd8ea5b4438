import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { killAll, type ProcessInfo, processTrees } from "./processes.ts";
import { DROVER, Program, temporaryFolder } from "./programs.ts";

/** A user's shell: an empty folder, `drover` on the PATH, and a temporary folder that the test can look into. */
export class UserShell {
  readonly dir = temporaryFolder();
  readonly home = join(this.dir, "home");
  address = "";
  readonly #programs: Program[] = [];
  readonly #seen: ProcessInfo[] = [];

  constructor(drover = DROVER) {
    for (const folder of ["bin", "tmp", "home"]) mkdirSync(join(this.dir, folder));
    const command = drover.map((word) => `'${word}'`).join(" ");
    writeFileSync(join(this.dir, "bin/drover"), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  }

  /** Starts one command line. */
  type(line: string, cwd = this.home) {
    const env = {
      PATH: join(this.dir, "bin") + delimiter + process.env.PATH,
      TMPDIR: join(this.dir, "tmp"),
      NOMAD_ADDR: this.address,
    };
    const program = new Program(["/bin/sh", "-c", `exec ${line}`], { cwd, env });
    this.#programs.push(program);
    return program;
  }

  /** Starts a whole line of shell, which sees the variables that earlier ones have exported. */
  typeInSession(line: string, cwd = this.home) {
    const script = join(this.dir, "line.sh");
    const exported = join(this.dir, "exported.sh");
    writeFileSync(script, `touch ${exported}; . ${exported}; trap 'export -p > ${exported}' EXIT\n${line}\n`);
    return this.type(`sh ${script}`, cwd);
  }

  /** Starts `drover dev` on a free port, and points later commands at it. */
  async startDev(line = "drover dev") {
    const dev = this.type(`${line} --port 0`);
    [, this.address = ""] = await dev.says(/ready at (http:[^,]+),[\s\S]*Ctrl-C/);
    return dev;
  }

  async json(line: string) {
    return JSON.parse((await this.type(`${line} --json`).ended).stdout);
  }

  /** The nodes on which the job's allocations run, sorted. */
  async nodesOf(job: string): Promise<string[]> {
    const allocations: { ClientStatus: string; NodeName: string }[] = await this.json(`drover job allocs ${job}`);
    const running = allocations.filter(({ ClientStatus }) => ClientStatus === "running");
    return running.map(({ NodeName }) => NodeName).sort();
  }

  /** Every process that runs now because of what was typed. */
  processes() {
    const roots = this.#programs.filter(({ running }) => running).map(({ pid }) => pid);
    const found = processTrees(({ pid }) => roots.includes(pid));
    this.#seen.push(...found);
    return found;
  }

  temporaryFiles() {
    return readdirSync(join(this.dir, "tmp"));
  }

  async close() {
    this.processes();
    await killAll(this.dir, this.#seen);
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
