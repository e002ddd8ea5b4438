import { lstatSync, type Stats } from "node:fs";
import { dirname, join, relative } from "node:path";

/** A path of this machine, and where a sandbox shows it. */
export interface Bind {
  readonly source: string;
  readonly target: string;
  readonly readOnly: boolean;
}

/** Whether a path is that folder, or anything in it. */
export function isWithin(folder: string, path: string): boolean {
  return folder === "/" || path === folder || path.startsWith(`${folder}/`);
}

export function lookAt(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

/** Outer ones come before those that are mounted in them. */
export function inMountOrder<Item extends { readonly target: string }>(items: readonly Item[]): Item[] {
  return [...items].sort((a, b) => a.target.length - b.target.length);
}

/** The bind through which the sandbox sees a path. */
export function bindHolding(binds: readonly Bind[], path: string): Bind | undefined {
  return inMountOrder(binds).findLast(({ target }) => isWithin(target, path));
}

export function sourceOf({ source, target }: Bind, path: string): string {
  return join(source, relative(target, path));
}

/** The folders that bubblewrap makes by itself on the way to a mount are closed to all but root. */
export function mountArguments(option: string, source: string, target: string): string[] {
  const parent = dirname(target);
  return [...(parent === "/" ? [] : ["--dir", parent]), option, source, target];
}

export function bindArguments({ source, target, readOnly }: Bind): string[] {
  return mountArguments(readOnly ? "--ro-bind" : "--bind", source, target);
}
