import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { type FileHandle, mkdir, open, unlink } from "node:fs/promises";
import { join, posix } from "node:path";
import type { Artifact } from "../../../model/job/job.ts";
import { withFolderInside } from "../../files/confine.ts";
import { type ProgramRun, runProgram } from "../../machine/run-program.ts";
import { StagedTree } from "../staged-tree.ts";
import type { Stage, Staging } from "../staging.ts";
import { copyCheckout, isHistory, requireWithinLimits, watchLimits } from "./checkout.ts";
import { gitEnvironment } from "./environment.ts";
import { type GitSource, parseGitSource } from "./source.ts";

const QUOTED_LENGTH = 600;
const WHOLE_COMMIT = /^[\da-f]{40}$/i;

async function git(run: ProgramRun, ...args: string[]): Promise<void> {
  const { exitCode, stderr } = await runProgram("git", args, run).catch((error) => {
    throw error?.code === "ENOENT" ? new Error("git is not installed on this node") : error;
  });
  if (exitCode !== 0)
    throw new Error(`git ${args[0]} failed: ${stderr.replace(/\s+/g, " ").trim().slice(-QUOTED_LENGTH)}`);
}

/** The job's own words come only after `--`, or as the value of an option, but for `ref`, which cannot look like one. */
async function checkOut({ remote, ref, depth }: GitSource, run: ProgramRun & { cwd: string }): Promise<void> {
  const shallow = depth > 0 ? [`--depth=${depth}`] : [];
  if (ref.startsWith("refs/") || (depth > 0 && WHOLE_COMMIT.test(ref))) {
    await git(run, "init", "--quiet");
    await git(run, "remote", "add", "--", "origin", remote);
    await git(run, "fetch", "--quiet", ...shallow, "--", "origin", ref);
    await git(run, "checkout", "--quiet", "FETCH_HEAD", "--");
  } else if (ref === "" || depth > 0) {
    await git(run, "clone", "--quiet", ...shallow, ...(ref === "" ? [] : [`--branch=${ref}`]), "--", remote, ".");
  } else {
    await git(run, "clone", "--quiet", "--no-checkout", "--", remote, ".");
    await git(run, "checkout", "--quiet", "--force", ref, "--");
  }
  if (existsSync(join(run.cwd, ".gitmodules")))
    await git(run, "submodule", "--quiet", "update", "--init", "--recursive");
}

/** A file with no name, in memory where `secrets` is, so that nothing is left of the key whatever happens. */
function openKeyFile(key: Buffer, { root, secrets }: Staging): Promise<FileHandle> {
  return withFolderInside(root, secrets, async (folder) => {
    const path = join(folder, `.${randomUUID()}`);
    const file = await open(path, "wx", 0o600);
    try {
      await unlink(path);
      await file.writeFile(key);
      return file;
    } catch (error) {
      await file.close();
      throw error;
    }
  });
}

async function fetchInto(checkout: string, source: GitSource, insecure: boolean, staging: Staging): Promise<void> {
  const { scratch, limits } = staging;
  const home = join(scratch, "home");
  await Promise.all([mkdir(home), mkdir(checkout)]);
  const key = source.sshKey && (await openKeyFile(source.sshKey, staging));
  const keyPath = key && `/proc/${process.pid}/fd/${key.fd}`;
  const env = gitEnvironment(source, { home, keyPath, insecure, silenceMs: limits.silenceMs });
  const over = new AbortController();
  const signal = AbortSignal.any([staging.signal, over.signal]);
  const watching = watchLimits(checkout, limits, signal).catch((error) => over.abort(error));
  try {
    await checkOut(source, { env, cwd: checkout, signal });
  } finally {
    over.abort();
    await Promise.all([watching, key?.close()]);
  }
  await requireWithinLimits(checkout, limits);
}

export function gitGetter(artifact: Artifact): Stage {
  const source = parseGitSource(artifact);
  const picked = posix.normalize(source.subfolder).replace(/^\.?\/|^\.$|\/$/g, "");
  if (picked.split("/").includes("..")) throw new Error(`"${source.subfolder}" leads out of the repository`);
  const isOneFile = artifact.GetterMode === "file";
  if (isOneFile && picked === "") throw new Error('mode "file" needs a source such as REPOSITORY//path/to/file');
  return async (staging) => {
    const { scratch, staged, limits, signal } = staging;
    const checkout = join(scratch, "checkout");
    await fetchInto(checkout, source, artifact.GetterInsecure, staging);
    if (isOneFile && !existsSync(join(checkout, picked))) throw new Error(`the repository has no file "${picked}"`);
    // Each part has met its own limit.
    const tree = new StagedTree(staged, isOneFile ? "" : picked, {
      ...limits,
      maxBytes: limits.maxBytes + limits.maxDownloadBytes,
    });
    const isWanted = (name: string): boolean => (isOneFile ? name === picked : picked === "" || !isHistory(name));
    await copyCheckout(checkout, tree, { isWanted, signal });
    await tree.requireSubfolder("the repository");
  };
}
