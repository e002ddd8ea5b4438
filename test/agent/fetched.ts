import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { downloadArtifact } from "../../src/agent/artifact/download.ts";
import { ARTIFACT_LIMITS } from "../../src/agent/artifact/limits.ts";
import { artifactSchema } from "../../src/model/job/blocks/files.ts";
import { temporaryFolder } from "../support/programs.ts";

/** Downloads an artifact, and gives the text of each file that arrived, in `local` or in `secrets`, by its path. */
export async function fetched(GetterSource: string, GetterOptions = {}, { limits = {}, ...fields } = {}) {
  const dir = temporaryFolder();
  const root = join(dir, "alloc");
  const destination = join(root, "local", fields.GetterMode === "file" ? "one" : "");
  const target = { root, destination, scratch: join(dir, "scratch"), secrets: [], ownSecrets: join(root, "secrets") };
  try {
    mkdirSync(root);
    const artifact = artifactSchema.parse({ GetterSource, GetterOptions, ...fields });
    await downloadArtifact(artifact, target as never, new AbortController().signal, { ...ARTIFACT_LIMITS, ...limits });
    const files = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    const paths = files.map(({ parentPath, name }) => join(parentPath, name));
    return Object.fromEntries(paths.map((path) => [relative(join(root, "local"), path), readFileSync(path, "utf8")]));
  } finally {
    rmSync(dir, { recursive: true });
  }
}
