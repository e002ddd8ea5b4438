import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { SharedOptions, WorkerdStructuredLog } from "miniflare";
import { type LogLevel, log, logAt, logsJson } from "../../agent/log.ts";
import { issuerUrlOf } from "../../model/issuer-url.ts";
import { Failure } from "../failure.ts";
import { packageFile } from "../package-files.ts";
import { dropBrokenUploads } from "./broken-uploads.ts";
import { enterDataDirectory, STORE_FOLDER } from "./data-directory.ts";
import { DiskRoom } from "./disk-room.ts";
import { LOOPBACK, requireFreePort } from "./free-port.ts";
import { migrate } from "./migrations.ts";
import { Miniflare } from "./miniflare.ts";
import { keepReadsFromWriting } from "./quiet-reads.ts";
import { keepClosed } from "./root-secret.ts";
import { tether } from "./tether.ts";
import { readWorkerConfig } from "./wrangler-config.ts";

export interface ServerSettings {
  host: string;
  port: number;
  rootSecret: string | null;
  /** Absolute, like `configPath`. */
  dataDir: string;
  configPath: string;
  vars: Record<string, string>;
  /** Opens workerd's inspector, on loopback. */
  inspectorPort?: number;
}

export interface LocalServer {
  url: string;
  inspectorUrl: string | null;
  /** Settles, with the cause, if the runtime ends by itself. */
  crashed: Promise<string>;
}

/** Miniflare does not expose the workerd processes that it starts, so Node is asked to announce them. */
function onWorkerd(listener: (workerd: ChildProcess) => void): void {
  subscribe("child_process", (message) => {
    const child = (message as { process: ChildProcess }).process;
    child.once("spawn", () => {
      if (basename(child.spawnfile).startsWith("workerd")) listener(child);
    });
  });
}

/** Miniflare keeps scratch files in the system's temporary folder, where a killed server would leave them. */
function keepScratchFilesIn(folder: string): void {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { mode: 0o700 });
  process.env.TMPDIR = folder;
}

function levelOf(workerds: string): LogLevel {
  return workerds === "debug" || workerds === "warn" || workerds === "error" ? workerds : "info";
}

/** Runs the built Worker on workerd until this process ends. It takes over the process's working directory. */
export async function startServer(settings: ServerSettings): Promise<LocalServer> {
  const { host, port, rootSecret, dataDir, configPath, vars, inspectorPort } = settings;
  const config = readWorkerConfig(configPath);
  issuerUrlOf(vars.OIDC_ISSUER);
  const scriptPath = packageFile("dist/worker/worker.js");
  const script = readFileSync(scriptPath, "utf8");
  await requireFreePort(port, host);
  await enterDataDirectory(dataDir);
  keepClosed(dataDir, rootSecret);
  keepScratchFilesIn(join(dataDir, "miniflare-scratch"));
  onWorkerd((workerd) => tether(workerd, "KILL"));

  const persistRoot = join(dataDir, STORE_FOLDER);
  const shared: SharedOptions = { host: LOOPBACK, port: 0, cf: false, defaultPersistRoot: persistRoot };
  if (logsJson())
    shared.handleStructuredLogs = ({ level, message }: WorkerdStructuredLog): void => logAt(levelOf(level), message);
  await dropBrokenUploads(shared, persistRoot).catch((error: Error) => {
    log(`Cannot clear broken uploads from ${join(persistRoot, "r2")}`, error);
  });
  await migrate(config, shared, persistRoot);

  keepReadsFromWriting();
  const crashed = new Promise<string>((resolve) => {
    onWorkerd((workerd) => workerd.once("exit", (code, signal) => resolve(signal ?? `exit code ${code}`)));
  });
  const room = new DiskRoom(persistRoot);
  const runtime = new Miniflare({
    ...shared,
    ...config.options,
    inspectorPort,
    modules: [{ type: "ESModule", path: scriptPath, contents: script }],
    modulesRoot: dirname(scriptPath),
    bindings: { ...config.vars, ...vars, ...(rootSecret !== null && { ROOT_SECRET: rootSecret }) },
    serviceBindings: {
      // Miniflare's `assets` option would put its router in front of the API, too.
      ASSETS: { disk: { path: packageFile("dist/console") } },
      DISK_ROOM: { node: room.claim.bind(room) },
    },
    // Miniflare's usual socket puts a Worker of its own in front of each request, and so of each held poll.
    unsafeDirectSockets: [{ host, port }],
  });
  try {
    const url = (await runtime.unsafeGetDirectURL()).origin;
    const inspectorUrl = inspectorPort === undefined ? null : (await runtime.getInspectorURL()).origin;
    return { url, inspectorUrl, crashed };
  } catch (error) {
    await runtime.dispose().catch(() => {});
    throw new Failure(`The server did not start: ${(error as Error).message}`);
  }
}
