// Variables stand in for Consul's keys and Vault's secrets.

/** The variable path that stands for a Consul or Vault path, which may hold characters that a variable's may not. */
export function mirroredPath(root: string, segments: readonly string[]): string {
  return [root, ...segments.map((segment) => segment.replace(/[^\w~-]/gu, "_"))].join("/");
}

export function segmentsOf(path: string): string[] {
  return path.split("/").filter((segment) => segment !== "");
}

/** Vault's secret `kv/app`, which version 2 of its KV engine calls `kv/data/app`, is the variable `vault/kv/app`. */
export function locateInVault(written: string, marker: "data" | "metadata"): { path: string; versioned: boolean } {
  if (written.includes("?")) throw new Error("a secret has only its latest version, so its path takes no parameters");
  const segments = segmentsOf(written);
  const versioned = segments[1] === marker && (marker === "metadata" || segments.length > 2);
  return { path: mirroredPath("vault", versioned ? segments.toSpliced(1, 1) : segments), versioned };
}
