import type { Command } from "commander";

interface CommandEntry {
  name: string;
  summary: string;
  /** `define` adds the options, subcommands and action to a command that has its name and summary already. */
  load: () => Promise<{ define: (command: Command) => void }>;
}

/** Every top-level command, in the order of the help. */
export const COMMANDS: CommandEntry[] = [
  { name: "server", summary: "Run the control plane on this machine", load: () => import("./commands/server.ts") },
  { name: "agent", summary: "Run a node on this machine", load: () => import("./commands/agent.ts") },
  { name: "fleet", summary: "Add many hollow nodes that run nothing", load: () => import("./commands/fleet.ts") },
];
