import { text } from "node:stream/consumers";
import { Refusal } from "../../../model/refusal.ts";
import type { Engine } from "./engine.ts";
import { inspectImage } from "./images.ts";

// A network namespace lasts only while a process is in it. That process need do nothing, so its whole program is
// written out here, and a node can run bridge groups without reaching any registry.

export const PAUSE_PROGRAM = "/pause";
const REPOSITORY = "localhost/drover-pause";
const TAG = "1";

const ELF_HEADER_BYTES = 64;
const SEGMENT_HEADER_BYTES = 56;
const LOAD_ADDRESS = 0x400000;
const TAR_BLOCK_BYTES = 512;

/** By the engine's name for the architecture: ELF's number for it, and a loop that sleeps for ever. */
const PROGRAMS = new Map([
  [
    "amd64",
    {
      machine: 62,
      instructions: [
        "b822000000", // mov eax, 34 (pause)
        "0f05", // syscall
        "ebf7", // jmp to the start
      ],
    },
  ],
  [
    "arm64",
    {
      machine: 183,
      instructions: [
        "000080d2", // mov x0, #0
        "010080d2", // mov x1, #0
        "020080d2", // mov x2, #0
        "030080d2", // mov x3, #0
        "280980d2", // mov x8, #73 (ppoll, as there is no pause)
        "010000d4", // svc #0
        "faffff17", // b to the start
      ],
    },
  ],
]);

/** Imports the image unless the engine has it, and gives its name. */
export async function ensurePauseImage(engine: Engine, signal: AbortSignal): Promise<string> {
  const name = `${REPOSITORY}:${TAG}`;
  if (await inspectImage(engine, name)) return name;
  const body = await tarOf(pauseProgram((await engine.version()).arch));
  const query = { fromSrc: "-", repo: name };
  const outcome = await text(await engine.stream("POST", "/images/create", { query, body, signal }));
  if (await inspectImage(engine, name)) return name;
  throw new Error(`the engine did not import ${name}: ${outcome}`);
}

/** A static 64-bit little-endian ELF executable with one segment, which is the whole file. */
function pauseProgram(arch: string): Buffer {
  const program = PROGRAMS.get(arch);
  if (!program) throw new Refusal(400, `bridge networks need an amd64 or arm64 engine, and this one is ${arch}`);
  const code = Buffer.from(program.instructions.join(""), "hex");
  const header = Buffer.alloc(ELF_HEADER_BYTES);
  const segment = Buffer.alloc(SEGMENT_HEADER_BYTES);
  const codeOffset = header.length + segment.length;

  header.write("\x7fELF\x02\x01\x01", "latin1");
  header.writeUInt16LE(2, 16); // e_type: executable
  header.writeUInt16LE(program.machine, 18); // e_machine
  header.writeUInt32LE(1, 20); // e_version
  header.writeUInt32LE(LOAD_ADDRESS + codeOffset, 24); // e_entry
  header.writeUInt32LE(header.length, 32); // e_phoff
  header.writeUInt16LE(header.length, 52); // e_ehsize
  header.writeUInt16LE(segment.length, 54); // e_phentsize
  header.writeUInt16LE(1, 56); // e_phnum

  segment.writeUInt32LE(1, 0); // p_type: load
  segment.writeUInt32LE(5, 4); // p_flags: read and execute
  segment.writeUInt32LE(LOAD_ADDRESS, 16); // p_vaddr
  segment.writeUInt32LE(codeOffset + code.length, 32); // p_filesz
  segment.writeUInt32LE(codeOffset + code.length, 40); // p_memsz
  segment.writeUInt32LE(0x10000, 48); // p_align
  return Buffer.concat([header, segment, code]);
}

async function tarOf(program: Buffer): Promise<Buffer> {
  const { Header } = await import("tar");
  // The header, the program's one block, and the two empty blocks that end an archive.
  const archive = Buffer.alloc(4 * TAR_BLOCK_BYTES);
  const entry = { path: PAUSE_PROGRAM.slice(1), mode: 0o755, size: program.length, mtime: new Date(0) };
  new Header({ ...entry, type: "File" }).encode(archive, 0);
  program.copy(archive, TAR_BLOCK_BYTES);
  return archive;
}
