import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

type Row = Record<string, string>;

interface Behaviour {
  gpus?: Row[];
  /** What `-L` prints. */
  listing?: string;
  unknownFields?: string[];
  /** It prints this after its rows, and exits with 15. */
  complaint?: string;
  hangs?: boolean;
}

const SCRIPT = `
const { gpus = [], listing, unknownFields = [], complaint, hangs } = require("./behaviour.json");
const fields = process.argv[2].replace("--query-gpu=", "").split(",");
const unknown = fields.find((field) => unknownFields.includes(field));
if (hangs) setTimeout(() => {}, 60_000);
else if (process.argv[2] === "-L") console.log(listing);
else if (unknown) {
  console.log('Field "' + unknown + '" is not a valid field to query.');
  process.exitCode = 2;
} else {
  for (const gpu of gpus) console.log(fields.map((field) => gpu[field] ?? "[N/A]").join(", "));
  if (complaint) console.log(complaint);
  process.exitCode = complaint ? 15 : 0;
}`;

export function teslaT4(uuid: string, more: Row = {}): Row {
  return {
    ...{ uuid, name: "Tesla T4", "pci.bus_id": "00000000:3B:00.0", driver_version: "580.65.06" },
    ...{ "memory.total": "15360", "memory.used": "512", "power.limit": "70.00", "power.draw": "27.61" },
    ...{ "pcie.link.gen.max": "3", "pcie.link.width.max": "16", "temperature.gpu": "41" },
    display_mode: "[Requested functionality has been deprecated]",
    "ecc.errors.uncorrected.volatile.total": "0",
    ...more,
  };
}

/** A script that stands in for `nvidia-smi`, in a folder of its own. */
export class FakeNvidiaSmi {
  readonly folder: string;
  readonly program: string;

  constructor(parent: string, behaviour: Behaviour = {}) {
    this.folder = join(parent, "nvidia");
    this.program = join(this.folder, "nvidia-smi");
    mkdirSync(this.folder, { recursive: true });
    writeFileSync(this.program, `#!${process.execPath}${SCRIPT}`, { mode: 0o755 });
    this.behave(behaviour);
  }

  behave(behaviour: Behaviour) {
    writeFileSync(join(this.folder, "next.json"), JSON.stringify(behaviour));
    renameSync(join(this.folder, "next.json"), join(this.folder, "behaviour.json"));
  }

  get env() {
    return { PATH: `${this.folder}:${process.env.PATH}` };
  }
}
