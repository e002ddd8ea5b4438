import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import type { AllocatedPort } from "../../../model/allocation.ts";
import { messageOf } from "../../../model/error-message.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { BridgeSettings } from "../../config.ts";
import { GROUP_INTERFACE } from "../driver.ts";
import { isExecutable, SEARCH_PATH } from "../process/launch.ts";

const CNI_VERSION = "0.4.0";
const PLUGIN_TIMEOUT_MS = 60_000;

interface Plugin {
  readonly type: string;
  readonly [setting: string]: unknown;
}

/** All that it takes to connect a namespace, and to undo that even after the node's settings have changed. */
export interface Attachment {
  readonly allocId: string;
  readonly namespacePath: string;
  readonly networkName: string;
  readonly pluginFolders: readonly string[];
  readonly plugins: readonly Plugin[];
}

export interface CniResult {
  readonly ips?: readonly { readonly address: string }[];
}

export function bridgePlugins({ name, subnet }: BridgeSettings, ports: readonly AllocatedPort[]): Plugin[] {
  const portMappings = ports.flatMap(({ hostIp, value, to }) =>
    ["tcp", "udp"].map((protocol) => ({
      hostIP: hostIp,
      hostPort: value,
      containerPort: to > 0 ? to : value,
      protocol,
    })),
  );
  const ipam = { type: "host-local", ranges: [[{ subnet }]], routes: [{ dst: "0.0.0.0/0" }] };
  return [
    { type: "bridge", bridge: name, isGateway: true, ipMasq: true, hairpinMode: true, ipam },
    { type: "firewall", backend: "iptables" },
    { type: "portmap", snat: true, runtimeConfig: { portMappings } },
  ];
}

function failureOf(error: unknown): string {
  const { stdout = "", stderr = "" } = error as { stdout?: string; stderr?: string };
  try {
    return String(JSON.parse(stdout).msg);
  } catch {
    return stderr.trim() || messageOf(error);
  }
}

function programOf({ pluginFolders }: Attachment, type: string): string {
  const program = pluginFolders.map((folder) => join(folder, type)).find(isExecutable);
  if (program !== undefined) return program;
  const where = pluginFolders.join(" or ");
  throw new Refusal(
    400,
    `the group's network needs the CNI plugin "${type}" in ${where}; install containernetworking-plugins`,
  );
}

async function call(
  command: "ADD" | "DEL",
  attachment: Attachment,
  plugin: Plugin,
  prevResult?: CniResult,
): Promise<string> {
  const env = {
    PATH: `${SEARCH_PATH}:/usr/sbin:/sbin`,
    CNI_COMMAND: command,
    CNI_CONTAINERID: attachment.allocId,
    CNI_NETNS: attachment.namespacePath,
    CNI_IFNAME: plugin.type === "loopback" ? "lo" : GROUP_INTERFACE,
    CNI_PATH: attachment.pluginFolders.join(":"),
  };
  const running = promisify(execFile)(programOf(attachment, plugin.type), { env, timeout: PLUGIN_TIMEOUT_MS });
  const settings = { cniVersion: CNI_VERSION, name: attachment.networkName, ...plugin, prevResult };
  running.child.stdin?.on("error", () => {}).end(JSON.stringify(settings));
  try {
    return (await running).stdout;
  } catch (error) {
    throw new Error(`the CNI plugin "${plugin.type}" failed: ${failureOf(error)}`);
  }
}

export async function attach(attachment: Attachment): Promise<CniResult> {
  await call("ADD", attachment, { type: "loopback" });
  let result: CniResult | undefined;
  for (const plugin of attachment.plugins) result = JSON.parse(await call("ADD", attachment, plugin, result));
  return result ?? {};
}

/** Every plugin has its turn, even after one has failed. */
export async function detach(attachment: Attachment, result: CniResult | undefined): Promise<void> {
  const failures: unknown[] = [];
  for (const plugin of [...attachment.plugins].reverse()) {
    await call("DEL", attachment, plugin, result).catch((error) => failures.push(error));
  }
  if (failures.length > 0) throw failures[0];
}
