import { chmodSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../../files/state-file.ts";
import type { TaskSpec } from "../driver.ts";
import { type Bind, lookAt } from "./binds.ts";

/** What systemd-resolved itself asks. */
const UPSTREAM_RESOLVERS = "/run/systemd/resolve/resolv.conf";
const LOOPBACK_SERVER = /^nameserver\s+(127\.|::1\b)/m;

export function hostnameOf({ alloc }: TaskSpec): string {
  return alloc.interpolate(alloc.group.Networks[0]?.Hostname ?? "");
}

function bringsOwn({ dir }: TaskSpec, name: string): boolean {
  return Boolean(lookAt(join(dir.root, "etc", name))?.size);
}

/** The job's own servers win. A machine without the file has no place to show another at. */
async function nodeNameserver(spec: TaskSpec): Promise<string | null> {
  const { Mode = "host", DNS } = spec.alloc.group.Networks[0] ?? {};
  if (DNS?.Servers.length || Mode === "none" || bringsOwn(spec, "resolv.conf")) return null;
  if (!existsSync("/etc/resolv.conf")) return null;
  const bridge = spec.network?.isElsewhere ? "elsewhere" : "bridge";
  return (await spec.alloc.nameserver?.(Mode === "host" ? "node" : bridge)) ?? null;
}

/** Null if the machine's own file serves. */
function resolverSettings({ alloc }: TaskSpec, nameserver: string | null): string | null {
  const { Mode = "host", DNS } = alloc.group.Networks[0] ?? {};
  const nodes = readText("/etc/resolv.conf") ?? "";
  // The node's loopback cannot be reached from another network.
  const upstream = Mode !== "host" && LOOPBACK_SERVER.test(nodes) ? readText(UPSTREAM_RESOLVERS) : null;
  if (!DNS && nameserver === null) return upstream;
  const inherited = (upstream ?? nodes).split("\n");
  const orInherited = (keyword: string, values: string[]): string[] =>
    values.length > 0
      ? values.map((value) => `${keyword} ${alloc.interpolate(value)}`)
      : inherited.filter((line) => line.startsWith(keyword));
  const oneLine = (words: string[] = []): string[] => (words.length > 0 ? [words.join(" ")] : []);
  const lines = [
    ...orInherited("nameserver", nameserver === null ? (DNS?.Servers ?? []) : [nameserver]),
    ...inherited.filter((line) => line.startsWith("domain")),
    ...orInherited("search", oneLine(DNS?.Searches)),
    ...orInherited("options", oneLine(DNS?.Options)),
  ];
  return `${lines.join("\n")}\n`;
}

function hosts(spec: TaskSpec): string | null {
  const hostname = hostnameOf(spec);
  if (hostname === "") return null;
  return `${spec.network?.address ?? "127.0.0.1"} ${hostname}\n${readText("/etc/hosts") ?? "127.0.0.1 localhost\n"}`;
}

/** Writes the files that the node's resolver and the group's `dns` and `hostname` call for, unless the task brings its own. */
export async function writeNameFiles(spec: TaskSpec): Promise<Bind[]> {
  const files = Object.entries({
    "resolv.conf": resolverSettings(spec, await nodeNameserver(spec)),
    hosts: hosts(spec),
  });
  return files.flatMap(([name, text]) => {
    if (text === null || bringsOwn(spec, name)) return [];
    const source = join(spec.dir.state, name);
    writeFileSync(source, text);
    chmodSync(source, 0o644);
    return [{ source, target: `/etc/${name}`, readOnly: true }];
  });
}
