import { once } from "node:events";
import type { Command } from "commander";
import { pathTo } from "../../../model/replies/paths.ts";
import type { FileInfo } from "../../../model/replies/relayed.ts";
import type { Api, Query } from "../../client/api.ts";
import { present, subcommand } from "../../client/client-command.ts";
import { framedBytes } from "../../client/log-frames.ts";
import { Failure } from "../../failure.ts";
import { wholeNumber } from "../../option-values.ts";
import { printTable } from "../../terminal/table.ts";
import { escapeControls } from "../../terminal/text.ts";
import { ago } from "../../terminal/wording.ts";
import { chooseTask, openAllocation, type TargetOptions, withJobChoice } from "./target.ts";

const DEFAULT_TAIL_LINES = 10;
const FIRST_GUESS_BYTES_PER_LINE = 200;

interface ReadOptions extends TargetOptions {
  follow?: boolean;
  tail?: boolean;
  lines?: number;
  bytes?: number;
}

/** Reads a log or a file: all of it, or only its last `tailBytes`. */
type Source = (tailBytes: number | undefined, follow: boolean) => Promise<AsyncIterable<Buffer>>;

/** The size of the last `lines` lines. The API counts in bytes, so ever more is read until they are all there. */
async function sizeOfLastLines(source: Source, lines: number): Promise<number> {
  if (lines === 0) return 0;
  for (let guess = lines * FIRST_GUESS_BYTES_PER_LINE; ; guess *= 8) {
    const chunks = [];
    for await (const chunk of await source(guess, false)) chunks.push(chunk);
    const found = Buffer.concat(chunks)
      .toString("latin1")
      .split(/(?<=\n)/);
    if (found.length > lines || found.join("").length < guess) return found.slice(-lines).join("").length;
  }
}

/** With `--json`, each piece of text is one line of JSON, under the key `name`. */
async function copy(source: Source, name: string, output: NodeJS.WriteStream, options: ReadOptions): Promise<void> {
  const lines = options.lines ?? (options.tail ? DEFAULT_TAIL_LINES : undefined);
  const tailBytes = options.bytes ?? (lines === undefined ? undefined : await sizeOfLastLines(source, lines));
  const decoder = new TextDecoder();
  const asJson = (chunk: Buffer): string =>
    `${escapeControls(JSON.stringify({ [name]: decoder.decode(chunk, { stream: true }) }))}\n`;
  const target = options.json ? process.stdout : output;
  try {
    for await (const chunk of await source(tailBytes, options.follow ?? false)) {
      if (!target.write(options.json ? asJson(chunk) : chunk)) await once(target, "drain");
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ECONNRESET") throw error;
    throw new Failure("The connection broke before the end. The node or the server may have restarted; try again.");
  }
}

function position(tailBytes: number | undefined): Query {
  return { origin: tailBytes === undefined ? "start" : "end", offset: tailBytes ?? 0 };
}

async function logs(
  typed: string,
  taskArgument: string | undefined,
  options: ReadOptions & { task?: string; stdout?: boolean; stderr?: boolean },
): Promise<void> {
  const { api, alloc } = await openAllocation(typed, options);
  const task = chooseTask(alloc, options.task ?? taskArgument);
  const { stdout = !options.stderr, stderr = options.follow && !options.stdout } = options;
  const types = [...(stdout ? ["stdout" as const] : []), ...(stderr ? ["stderr" as const] : [])];
  await Promise.all(
    types.map((type) => {
      const source: Source = async (tailBytes, follow) => {
        return framedBytes(
          await api.stream(pathTo("/v1/client/fs/logs/:id", alloc.ID), { task, type, follow, ...position(tailBytes) }),
        );
      };
      return copy(source, type, types.length > 1 ? process[type] : process.stdout, options);
    }),
  );
}

function fileSource(api: Api, allocId: string, file: string, size: number): Source {
  return async (tailBytes, follow) => {
    if (follow)
      return framedBytes(
        await api.stream(pathTo("/v1/client/fs/stream/:id", allocId), { path: file, ...position(tailBytes) }),
      );
    const offset = Math.max(0, size - (tailBytes ?? size));
    return api.stream(pathTo("/v1/client/fs/readat/:id", allocId), { path: file, offset, limit: -1 });
  };
}

function printFiles(files: FileInfo[]): void {
  const columns = {
    Mode: (file: FileInfo) => file.FileMode,
    Bytes: (file: FileInfo) => (file.IsDir ? "" : file.Size),
    Changed: (file: FileInfo) => ago(file.ModTime),
    Name: (file: FileInfo) => (file.IsDir ? `${file.Name}/` : file.Name),
  };
  printTable(files, columns, "The folder is empty.");
}

async function fs(typed: string, file: string | undefined, options: ReadOptions & { stat?: boolean }): Promise<void> {
  const { api, alloc } = await openAllocation(typed, options);
  const query = { path: file ?? "/" };
  const info = await api.get(pathTo("/v1/client/fs/stat/:id", alloc.ID), query);
  if (options.stat) return present(options, info, () => printFiles([info]));
  if (info.IsDir) return present(options, await api.list(pathTo("/v1/client/fs/ls/:id", alloc.ID), query), printFiles);
  await copy(fileSource(api, alloc.ID, query.path, info.Size), "data", process.stdout, options);
}

function withReading(command: Command): Command {
  return withJobChoice(command)
    .option("-f, --follow", "keep printing what is added")
    .option("--tail", `start ${DEFAULT_TAIL_LINES} lines from the end`)
    .option("-n, --lines <count>", "start this many lines from the end", wholeNumber)
    .option("-c, --bytes <count>", "start this many bytes from the end", wholeNumber);
}

export function defineFiles(alloc: Command): void {
  const logExamples = ["alloc logs 3f9a", "alloc logs -f -n 20 --job web", "alloc logs --stderr 3f9a server"];
  withReading(subcommand(alloc, "logs <allocation> [task]", "Print a task's output", logExamples))
    .option("--task <name>", "the task, if there are several")
    .option("--stdout", "standard output (the default; --follow shows both)")
    .option("--stderr", "standard error")
    .action(logs);
  const fileExamples = ["alloc fs 3f9a", "alloc fs --job web server/local/app.conf"];
  withReading(
    subcommand(alloc, "fs <allocation> [path]", "List a folder or print a file of an allocation", fileExamples),
  )
    .option("--stat", "describe the path, without reading it")
    .action(fs);
}
