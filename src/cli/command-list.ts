import type { Command } from "commander";

interface CommandEntry {
  name: string;
  summary: string;
  /** `define` adds the options, subcommands and action to a command that has its name and summary already. */
  load: () => Promise<{ define: (command: Command) => void }>;
}

/** Every top-level command, in the order of the help. */
export const COMMANDS: CommandEntry[] = [
  { name: "job", summary: "Plan, run, inspect and stop jobs", load: () => import("./commands/job.ts") },
  {
    name: "node",
    summary: "Inspect and drain nodes, and manage their pools",
    load: () => import("./commands/node.ts"),
  },
  {
    name: "alloc",
    summary: "Inspect allocations, and reach their logs and files",
    load: () => import("./commands/alloc.ts"),
  },
  { name: "disk", summary: "List and delete the sticky disks that are kept", load: () => import("./commands/disk.ts") },
  { name: "volume", summary: "Create, list and delete host volumes", load: () => import("./commands/volume.ts") },
  { name: "deployment", summary: "Follow, promote and pause rollouts", load: () => import("./commands/deployment.ts") },
  { name: "eval", summary: "Inspect the scheduler's evaluations", load: () => import("./commands/eval.ts") },
  {
    name: "queue",
    summary: "List waiting jobs in order, with why each waits",
    load: () => import("./commands/queue.ts"),
  },
  { name: "history", summary: "Tell what has happened, and who did it", load: () => import("./commands/history.ts") },
  { name: "var", summary: "Store secrets and settings for jobs", load: () => import("./commands/var.ts") },
  { name: "service", summary: "Look up registered services", load: () => import("./commands/service.ts") },
  { name: "namespace", summary: "Manage namespaces", load: () => import("./commands/namespace.ts") },
  { name: "intention", summary: "Allow or deny calls between services", load: () => import("./commands/intention.ts") },
  { name: "quota", summary: "Cap what namespaces may use", load: () => import("./commands/quota.ts") },
  { name: "acl", summary: "Manage tokens, policies, roles and sign-on", load: () => import("./commands/acl.ts") },
  { name: "login", summary: "Get a token from an identity provider", load: () => import("./commands/login.ts") },
  { name: "ui", summary: "Open the console in a browser", load: () => import("./commands/ui.ts") },
  {
    name: "operator",
    summary: "Configure the scheduler and the history, and rotate keys",
    load: () => import("./commands/operator.ts"),
  },
  { name: "system", summary: "Collect garbage", load: () => import("./commands/system.ts") },
  {
    name: "audit",
    summary: "Find misplaced and outdated allocations; exit 2 if there are any",
    load: () => import("./commands/audit.ts"),
  },
  {
    name: "rebalance",
    summary: "Move misplaced allocations, and restore spreads",
    load: () => import("./commands/rebalance.ts"),
  },
  { name: "snapshot", summary: "Save and restore a whole region", load: () => import("./commands/snapshot.ts") },
  {
    name: "dev",
    summary: "Run a small cluster on this machine, to try things out",
    load: () => import("./commands/dev.ts"),
  },
  {
    name: "deploy",
    summary: "Deploy the control plane to Cloudflare, or upgrade it",
    load: () => import("./commands/deploy.ts"),
  },
  { name: "server", summary: "Run the control plane on this machine", load: () => import("./commands/server.ts") },
  { name: "agent", summary: "Run a node on this machine", load: () => import("./commands/agent.ts") },
  { name: "fleet", summary: "Add many hollow nodes that run nothing", load: () => import("./commands/fleet.ts") },
];
