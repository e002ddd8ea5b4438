import { Refusal } from "../../../model/refusal.ts";

export const DOCKER_HUB = "docker.io";

export interface ImageName {
  readonly full: string;
  readonly repository: string;
  /** A tag or a digest. */
  readonly version: string;
  readonly registry: string;
  /** The repository with its registry, so that no engine can take it for a short name. */
  readonly qualified: string;
}

export function canonicalRegistry(host: string): string {
  return /^(index|registry-1)\.docker\.io$/.test(host) ? DOCKER_HUB : host;
}

export function parseImageName(written: string): ImageName {
  const full = written.replace(/^https?:\/\//, "");
  const pattern = /^(?<repository>(?:[\w.[\]:-]+\/)*[\w.-]+)(?::(?<tag>[\w.-]+))?(?:@(?<digest>\w+:[\da-f]+))?$/;
  const { repository, tag = "latest", digest } = pattern.exec(full)?.groups ?? {};
  if (!repository || full.includes("..")) throw new Refusal(400, `"${written}" is not the name of an image`);

  const [first = "", ...rest] = repository.split("/");
  // A path cannot have a capital letter, so the engines take a first part with one for a host.
  const hasHost = rest.length > 0 && /[.:A-Z]|^localhost$/.test(first);
  const registry = hasHost ? canonicalRegistry(first) : DOCKER_HUB;
  const path = hasHost ? rest : [first, ...rest];
  const library = registry === DOCKER_HUB && path.length === 1 ? ["library"] : [];
  return { full, repository, version: digest ?? tag, registry, qualified: [registry, ...library, ...path].join("/") };
}
