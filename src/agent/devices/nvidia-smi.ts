// Asks `nvidia-smi`, which hangs or fails in many ways when a GPU or its driver is unwell.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Without persistence mode, a machine with many GPUs takes seconds to answer. */
const ANSWER_WITHIN_MS = 30_000;
const NO_SUCH_FIELD = /Field "([^"]+)" is not a valid field to query/;

/** As `nvidia-smi --help-query-gpu` lists them. The name is last, as it alone could hold a comma. */
const FIELDS = [
  "uuid",
  "pci.bus_id",
  "driver_version",
  "compute_cap",
  "display_mode",
  "persistence_mode",
  "mig.mode.current",
  "memory.total",
  "memory.used",
  "power.limit",
  "power.draw",
  "clocks.max.graphics",
  "clocks.max.memory",
  "pcie.link.gen.max",
  "pcie.link.width.max",
  "temperature.gpu",
  "utilization.gpu",
  "utilization.memory",
  "utilization.encoder",
  "utilization.decoder",
  "ecc.errors.uncorrected.volatile.total",
  "ecc.errors.corrected.volatile.l1_cache",
  "ecc.errors.corrected.volatile.l2_cache",
  "ecc.errors.corrected.volatile.device_memory",
  "name",
] as const;

export type Field = (typeof FIELDS)[number];

/** One GPU's values as they were printed. In place of one there may be a remark, such as "[N/A]". */
export type GpuRow = ReadonlyMap<Field, string>;

export interface MigInstance {
  readonly uuid: string;
  /** Such as `1g.10gb`. */
  readonly profile: string;
  readonly parentUuid: string;
}

export interface Answer {
  readonly rows: readonly GpuRow[];
  readonly migInstances: readonly MigInstance[];
  /** Set if it failed for some GPUs or for all, which are then missing from the rows. */
  readonly complaint?: string;
}

interface Output {
  readonly lines: string[];
  readonly failed: boolean;
}

export function textOf(row: GpuRow, field: Field): string | undefined {
  const text = row.get(field);
  return text === undefined || /^(\[.*\]|N\/A|ERR!|)$/.test(text) ? undefined : text;
}

export function numberOf(row: GpuRow, field: Field): number | undefined {
  const number = Number(textOf(row, field));
  return Number.isFinite(number) ? number : undefined;
}

export function findNvidiaSmi(): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => folder.startsWith("/"));
  return folders.map((folder) => join(folder, "nvidia-smi")).find((path) => existsSync(path));
}

export class NvidiaSmi {
  readonly #program: string;
  readonly #timeoutMs: number;
  /** Without those that this driver is too old or too new for. */
  #fields: readonly Field[] = FIELDS;
  /** A process that is stuck in the driver outlives SIGKILL, and no more must pile up behind it. */
  #isRunning = false;

  constructor(program: string, timeoutMs = ANSWER_WITHIN_MS) {
    this.#program = program;
    this.#timeoutMs = timeoutMs;
  }

  /** It never rejects. Call it again only once it has answered. */
  async ask(): Promise<Answer> {
    const fields = this.#fields;
    const { lines, failed } = await this.#run([`--query-gpu=${fields.join()}`, "--format=csv,noheader,nounits"]);
    const unknown = NO_SUCH_FIELD.exec(lines.join("\n"))?.[1];
    if (unknown !== "uuid" && unknown !== "name" && fields.some((field) => field === unknown)) {
      this.#fields = fields.filter((field) => field !== unknown);
      return this.ask();
    }

    const rows = lines.flatMap((line) => rowOf(line, fields) ?? []);
    const complaint = lines.find((line) => !rowOf(line, fields) && !line.startsWith("WARNING"));
    const answer = {
      rows,
      migInstances: [],
      complaint: complaint ?? (failed ? "it failed without a word" : undefined),
    };
    if (!rows.some(isPartitioned)) return answer;
    const listing = await this.#run(["-L"]);
    const ofListing = listing.failed ? "it cannot list the MIG instances" : undefined;
    return { rows, migInstances: migInstancesIn(listing.lines), complaint: answer.complaint ?? ofListing };
  }

  #run(args: string[]): Promise<Output> {
    const unanswered = { lines: [`it has not answered within ${this.#timeoutMs / 1000} s`], failed: true };
    if (this.#isRunning) return Promise.resolve(unanswered);
    return new Promise((resolve) => {
      const child = execFile(this.#program, args, { env: { ...process.env, LC_ALL: "C" } }, (error, stdout, stderr) => {
        this.#isRunning = false;
        clearTimeout(timer);
        const unstarted = typeof error?.code === "string" ? error.message : "";
        const lines = `${stdout}\n${error ? stderr : ""}\n${unstarted}`.split("\n").map((line) => line.trim());
        resolve({ lines: lines.filter((line) => line !== ""), failed: error !== null });
      });
      this.#isRunning = true;
      const timer = setTimeout(() => {
        resolve(unanswered);
        child.kill("SIGKILL");
        // A wrapper's children may keep its output open.
        child.stdout?.destroy();
        child.stderr?.destroy();
      }, this.#timeoutMs);
    });
  }
}

export function isPartitioned(row: GpuRow): boolean {
  return row.get("mig.mode.current") === "Enabled";
}

function rowOf(line: string, fields: readonly Field[]): GpuRow | undefined {
  const cells = line.split(",");
  if (cells.length < fields.length || !/^GPU-[\w-]{1,100}$/.test(cells[0] ?? "")) return undefined;
  const name = cells.splice(fields.length - 1).join();
  return new Map(fields.map((field, position) => [field, (cells[position] ?? name).trim()]));
}

/** Each is listed under its GPU. */
function migInstancesIn(lines: readonly string[]): MigInstance[] {
  const instances: MigInstance[] = [];
  let parentUuid = "";
  for (const line of lines) {
    parentUuid = /^GPU \d+: .*\(UUID: (\S+)\)$/.exec(line)?.[1] ?? parentUuid;
    const [, profile, uuid] = /^MIG (\S{1,32}) +Device +\d+: \(UUID: (MIG-[\w/-]{1,100})\)$/.exec(line) ?? [];
    if (profile && uuid) instances.push({ uuid, profile, parentUuid });
  }
  return instances;
}
