import { type Parts, SECOND, TASK } from "./written-job.ts";

const batch = { Type: "batch" };
const system = { Type: "system" };
const http = [{ DynamicPorts: [{ Label: "http" }] }];
const timing = { Interval: 10 * SECOND, Timeout: SECOND };

const constraint = (LTarget: string, Operand: string, RTarget = "") => ({
  job: { Constraints: [{ LTarget, Operand, RTarget }] },
});
const affinity = (fields: object) => ({
  job: { Affinities: [{ LTarget: "${meta.a}", Operand: "=", RTarget: "b", ...fields }] },
});
const spread = (...percents: [string, number][]) => ({
  job: {
    Spreads: [{ Attribute: "${meta.a}", SpreadTarget: percents.map(([Value, Percent]) => ({ Value, Percent })) }],
  },
});
const periodic = (Periodic: object) => ({ job: { ...batch, Periodic } });
const update = (Update: object) => ({ group: { Update } });
const restart = (RestartPolicy: object) => ({ group: { RestartPolicy } });
const reschedule = (ReschedulePolicy: object) => ({ group: { ReschedulePolicy } });
const limited = (DelayFunction: string, Attempts: number, intervalSeconds: number) =>
  reschedule({ Unlimited: false, DelayFunction, Attempts, Delay: 10 * SECOND, Interval: intervalSeconds * SECOND });
const network = (fields: object) => ({ group: { Networks: [fields] } });
const service = (fields: object) => ({
  group: { Networks: http, Services: [{ Name: "web", PortLabel: "http", ...fields }] },
});
const taskService = (fields: object) => ({
  group: { Networks: http },
  task: { Services: [{ Name: "web", ...fields }] },
});
const check = (fields: object, serviceFields = {}) => service({ ...serviceFields, Checks: [{ ...timing, ...fields }] });
const template = (fields: object) => ({ task: { Templates: [{ EmbeddedTmpl: "x", DestPath: "local/x", ...fields }] } });
const artifact = (fields: object) => ({ task: { Artifacts: [{ GetterSource: "https://example.com/a", ...fields }] } });
const resources = (Resources: object) => ({ task: { Resources } });
const volume = (fields: object) => ({ Volumes: { data: { Type: "host", Source: "data", ...fields } } });
const docker = (config: object) => ({ task: { Driver: "docker", Config: { image: "busybox", ...config } } });

const DB = { Name: "db", Provider: "nomad", Path: "db" };
const secret = (fields: object, task = {}): Parts => ({ task: { Secrets: [{ ...DB, ...fields }], ...task } });

/** Jobs that Nomad refuses too, each with a part of the error. */
export const INVALID: [string, Parts][] = [
  ["ID: is required", { job: { ID: "" } }],
  ["ID: must not contain a space", { job: { ID: "my app" } }],
  ["Name: must not contain control", { job: { Name: "a\0b" } }],
  ['Type: must be one of "service"', { job: { Type: "daemon" } }],
  ["Priority: must be a whole number", { job: { Priority: 101 } }],
  ["Datacenters: must not hold an empty", { job: { Datacenters: [""] } }],
  ["Datacenters: must be a list", { job: { Datacenters: "dc1" } }],
  ["Meta.a: must be a string", { job: { Meta: { a: 1 } } }],
  ["TaskGroups: a job needs at least one group", { job: { TaskGroups: [] } }],
  ['group "a" appears more than once', { job: { TaskGroups: ["a", "a"].map((Name) => ({ Name, Tasks: [TASK] })) } }],
  ["TaskGroups[0].Count: must be a whole number", { group: { Count: -1 } }],
  ["Count: must be a whole number", { group: { Count: 1.5 } }],
  ["the total Count, 50001", { group: { Count: 50_001 } }],
  ["Count: a system job runs once", { job: system, group: { Count: 2 } }],
  ["Tasks: a group needs at least one task", { group: { Tasks: [] } }],
  ["Lifecycle.Hook: must be one of", { task: { Lifecycle: { Hook: "later" } } }],
  ['task "main" appears more than once', { group: { Tasks: [TASK, TASK] } }],
  [
    "only one task may be the Leader",
    { group: { Tasks: ["a", "b"].map((Name) => ({ ...TASK, Name, Leader: true })) } },
  ],
  ["cannot be the name of the task's folder", { task: { Name: "a/b" } }],
  ["cannot be the name of the task's folder", { task: { Name: "alloc" } }],
  ["Driver: is required", { task: { Driver: "" } }],
  ["KillTimeout: must be a duration", { task: { KillTimeout: "5s" } }],
  ["KillTimeout: must be a duration", { task: { KillTimeout: -1 } }],
  ["KillTimeout: 11m0s must be less", { task: { KillTimeout: 660 * SECOND } }],

  ['Operand: "~" is not one of', constraint("${meta.a}", "~", "b")],
  ["Operand: is required", constraint("${meta.a}", "", "b")],
  ['LTarget: "${node.name}" is not an attribute of a node', constraint("${node.name}", "=", "b")],
  ['"${NOMAD_DC}" is not an attribute', constraint("${NOMAD_DC}", "!=", "b")],
  ['"${rack}" is not an attribute', constraint("${rack}", "distinct_property")],
  ["lacks its closing brace", constraint("${meta.a", "is_set")],
  ["LTarget: operator", constraint("", "=", "b")],
  ["needs a value", constraint("${meta.a}", "=")],
  ["needs a value", constraint("${meta.a}", "set_contains")],
  ["takes no value", constraint("${meta.a}", "is_set", "b")],
  ["is not a regular expression", constraint("${meta.a}", "regexp", "(")],
  ["is not a regular expression", constraint("${meta.a}", "regexp", "(?=a)")],
  ["is not a version constraint", constraint("${meta.a}", "version", "newest")],
  ["is not a semver constraint", constraint("${meta.a}", "semver", "~> 1.2")],
  ["needs a count of 1 or more", constraint("${meta.a}", "distinct_property", "0")],
  ["distinct_property needs an attribute", constraint("", "distinct_property")],
  ["belongs on a group or a job", { task: { Constraints: [{ Operand: "distinct_hosts" }] } }],
  ["Weight: must not be zero", affinity({ Weight: 0 })],
  ["Weight: must be a whole number", affinity({ Weight: 101 })],
  ["only in a constraint", affinity({ Operand: "distinct_hosts" })],
  ["cannot have an affinity", { job: { ...affinity({}).job, ...system } }],
  ["cannot have a spread", { job: { ...spread().job, ...system } }],
  ["add up to 120", spread(["a", 60], ["b", 60])],
  ['target "a" appears more than once', spread(["a", 10], ["a", 10])],

  ["Periodic: is for batch", { job: { Periodic: { Spec: "@daily" } } }],
  ["ParameterizedJob: is for batch", { job: { ParameterizedJob: { Payload: "required" } } }],
  ["set either cron or crons", periodic({ ProhibitOverlap: true })],
  ["set either cron or crons", periodic({ Spec: "@daily", Specs: ["@daily"] })],
  ["Specs[1]", periodic({ Specs: ["@daily", "61 * * * *"] })],
  ["is not a cron expression", periodic({ Spec: "2030-01-01T00:00:00" })],
  ["is not a time zone", periodic({ Spec: "@daily", TimeZone: "Mars/Olympus" })],
  ["is also in MetaRequired", { job: { ...batch, ParameterizedJob: { MetaRequired: ["a"], MetaOptional: ["a"] } } }],

  ["Update.MinHealthyTime: 5m0s must be less", update({ MinHealthyTime: 300 * SECOND })],
  ["Update.HealthyDeadline: 10m0s must be less", update({ HealthyDeadline: 600 * SECOND })],
  ["AutoPromote: needs a Canary", update({ AutoPromote: true })],
  ["Stagger: must be more than zero", update({ Stagger: 0 })],
  ["Update.HealthCheck: must be one of", update({ HealthCheck: "ping" })],
  ["Migrate.MinHealthyTime", { group: { Migrate: { MinHealthyTime: 600 * SECOND } } }],
  ["Update: is not for a batch job", { job: batch, group: { Update: { MaxParallel: 2 } } }],
  ["Update: is not for a batch job", { job: { ...batch, Update: { MaxParallel: 2 } } }],
  ["Migrate: is not for a batch job", { job: batch, group: { Migrate: { MaxParallel: 2 } } }],
  ["Migrate: is not for a batch job", { job: { ...batch, Migrate: { MaxParallel: 2 } } }],
  ["Migrate: is not for a system job", { job: system, group: { Migrate: { MaxParallel: 2 } } }],
  ["ReschedulePolicy: is not for a system job", { job: system, group: { ReschedulePolicy: { Unlimited: true } } }],
  ["Reschedule: is not for a system job", { job: { ...system, Reschedule: { Unlimited: true } } }],
  ["RestartPolicy.Interval: must be at least 5s", restart({ Interval: SECOND, Attempts: 0 })],
  ["cannot hold 5 restarts", restart({ Attempts: 5, Interval: 60 * SECOND })],
  ['Mode: must be "fail"', restart({ Attempts: 0, Mode: "delay" })],
  ["must be 0 when Unlimited", reschedule({ Attempts: 3, Interval: 3600 * SECOND })],
  ["Delay: must be at least", reschedule({ Delay: 4 * SECOND })],
  ["MaxDelay: must be at least 30s", reschedule({ MaxDelay: 10 * SECOND })],
  ["Interval: must be at least 15s", limited("constant", 1, 14)],
  ["cannot hold 4 attempts", limited("constant", 4, 39)],
  ["cannot hold 4 attempts", limited("exponential", 4, 79)],
  ["cannot hold 5 attempts", limited("fibonacci", 5, 49)],
  ["cannot be combined with LostAfter", { group: { Disconnect: { LostAfter: SECOND, StopOnClientAfter: SECOND } } }],
  ["only for service and batch", { job: system, group: { Disconnect: { StopOnClientAfter: SECOND } } }],
  ["Scaling.Max: must be at least Min", { group: { Scaling: { Min: 3, Max: 2 } } }],
  ["within the scaling range", { group: { Count: 5, Scaling: { Min: 1, Max: 2 } } }],
  ["Scaling.Max", { group: { Scaling: { Min: 1 } } }],

  ['port label "a" appears', network({ DynamicPorts: [{ Label: "a" }], ReservedPorts: [{ Label: "a", Value: 80 }] })],
  ['static port "80" appears', network({ ReservedPorts: ["a", "b"].map((Label) => ({ Label, Value: 80 })) })],
  ["Value: must be a whole number", network({ ReservedPorts: [{ Label: "a", Value: 70_000 }] })],
  [
    "IgnoreCollision: needs",
    network({ Mode: "bridge", ReservedPorts: [{ Label: "a", Value: 80, IgnoreCollision: true }] }),
  ],
  ["is not a DNS name", network({ Mode: "bridge", Hostname: "a..b" })],
  ["already used by the group", { group: { Networks: http }, task: { Resources: { Networks: http } } }],

  ["letters, digits and inner hyphens", service({ Name: "web_app" })],
  ['no network defines a port "db"', taskService({ PortLabel: "db" })],
  ["a port number needs", taskService({ PortLabel: "80" })],
  ["is for a group's service", taskService({ AddressMode: "alloc" })],
  ["is for a task's service", service({ AddressMode: "driver" })],
  ['Address: needs AddressMode "auto"', service({ Address: "example.com", AddressMode: "host" })],
  ['service "web" appears more than once', { group: { Services: [{ Name: "web" }, { Name: "web" }] } }],
  ["the same Provider", { group: { Services: [{ Name: "a" }, { Name: "b", Provider: "nomad" }] } }],
  ["Type: must be one of", check({ Type: "ping" })],
  ["Path: is required", check({ Type: "http" })],
  ["not a whole URL", check({ Type: "http", Path: "http://example.com/" })],
  ["Interval: must be at least 1s", check({ Type: "tcp", Interval: 0 })],
  ["Timeout: must be at least 1s", check({ Type: "tcp", Timeout: SECOND / 2 })],
  ["check needs a port", taskService({ Checks: [{ Type: "tcp", ...timing }] })],
  ["must name the task", check({ Type: "script", Command: "true" })],
  ["Command: is required", check({ Type: "script", TaskName: "main" })],
  ['has no task "other"', check({ Type: "script", Command: "true", TaskName: "other" })],
  [
    "a script check needs Provider",
    check({ Type: "script", Command: "true", TaskName: "main" }, { Provider: "nomad" }),
  ],
  ['"ignore_warnings" needs Provider', check({ Type: "tcp", OnUpdate: "ignore_warnings" }, { Provider: "nomad" })],
  ["cannot be combined with CheckRestart", check({ Type: "tcp", OnUpdate: "ignore", CheckRestart: { Limit: 1 } })],
  [
    "needs CheckRestart.IgnoreWarnings",
    check({ Type: "tcp", OnUpdate: "ignore_warnings", CheckRestart: { Limit: 1 } }),
  ],

  ["needs data or a source", template({ EmbeddedTmpl: "" })],
  ["DestPath: is required", template({ DestPath: "" })],
  ["escapes the allocation's folder", template({ DestPath: "local/../../../x" })],
  ["Perms: must be octal", template({ Perms: "rwx" })],
  ["cannot deliver new environment", template({ ChangeMode: "signal", ChangeSignal: "SIGHUP", Envvars: true })],
  ["ChangeScript: is required", template({ ChangeMode: "script" })],
  ["Wait.Min", template({ Wait: { Min: 2 * SECOND, Max: SECOND } })],
  ['destination "x" appears', { task: { Templates: [1, 2].map(() => ({ EmbeddedTmpl: "x", DestPath: "x" })) } }],
  ["RelativeDest", artifact({ RelativeDest: "../../x" })],
  ["GetterOptions.checksum", artifact({ GetterOptions: { checksum: "sha256:abc" } })],
  ["DispatchPayload.File", { task: { DispatchPayload: { File: "../../../x" } } }],
  ["Identity.Filepath: needs File", { task: { Identity: { Filepath: "local/token" } } }],
  ["Identities[0].Name", { task: { Identities: [{ Name: "a/b" }] } }],

  ["MemoryMB: must be a whole number from 10", resources({ MemoryMB: 5 })],
  ["CPU: must be at least 1", resources({ CPU: 0 })],
  ["not for both", resources({ CPU: 100, Cores: 1 })],
  ["MemoryMaxMB: must be at least", resources({ MemoryMB: 100, MemoryMaxMB: 50 })],
  ["100 MB of logs must be less", { group: { EphemeralDisk: { SizeMB: 100 } } }],
  ["MaxFiles", { task: { LogConfig: { MaxFiles: 0 } } }],
  ['has no volume "constructor"', { task: { VolumeMounts: [{ Volume: "constructor", Destination: "/data" }] } }],
  ["Source: is required", { group: volume({ Source: "" }) }],
  ["cannot be combined with canaries", { group: { ...volume({ PerAlloc: true }), Update: { Canary: 1 } } }],
  ["Sticky: cannot be combined with PerAlloc", { group: volume({ PerAlloc: true, Sticky: true }) }],
  ["single-node-reader-only needs ReadOnly", { group: volume({ AccessMode: "single-node-reader-only" }) }],
  ['"multi-node-multi-writer" is not one of', { group: volume({ AccessMode: "multi-node-multi-writer" }) }],
  ["PerAlloc: is not for system", { job: system, group: volume({ PerAlloc: true }) }],
  ["letters, digits and underscores", secret({ Name: "a-b" })],
  ['secret "db" appears more than once', { task: { Secrets: [DB, DB] } }],
  ["is only for plugins", secret({ Env: { A: "1" } })],
  ["a plugin takes Env", secret({ Provider: "mine", Config: { a: "1" } })],
  ["with no white space", { task: { Actions: [{ Name: "a b", Command: "true" }] } }],
  ["Actions[0].Command: is required", { task: { Actions: [{ Name: "a" }] } }],
  ['action "a" appears more than once', { task: { Actions: ["x", "y"].map((Command) => ({ Name: "a", Command })) } }],
];

/** Jobs that Nomad's server takes, but that use what Drover lacks or could never run. */
export const UNSUPPORTED: [string, Parts][] = [
  ["may refer only to the node", network({ DynamicPorts: [{ Label: "a", HostNetwork: "${NOMAD_META_net}" }] })],
  ["may refer only to the node", network({ ReservedPorts: [{ Label: "a", Value: 80, HostNetwork: "${meta.net" }] })],
  ["Colour: is not a field that Drover knows", { job: { Colour: "red" } }],
  ["Multiregion: multiregion jobs are not supported", { job: { Multiregion: { Regions: [{ Name: "east" }] } } }],
  ["Connect.Native: native integration is not supported", service({ Connect: { Native: true } })],
  ["use a dynamic host volume", { group: volume({ Type: "csi" }) }],
  [
    "a canary cannot share",
    { group: { ...volume({ Sticky: true, AccessMode: "single-node-single-writer" }), Update: { Canary: 1 } } },
  ],
  [
    "csi_plugin: CSI volumes and plugins are not supported; use",
    { task: { CSIPluginConfig: { ID: "nfs", Type: "node" } } },
  ],
  ["cannot be a plugin's name", secret({ Provider: "../sh" })],
  ["LD_PRELOAD would change which code", secret({ Provider: "mine", Env: { LD_PRELOAD: "x.so" } })],
  ["GIT_SSH_COMMAND would change which code", secret({ Provider: "mine", Env: { GIT_SSH_COMMAND: "x" } })],
  ['takes only namespace, and not "engine"', secret({ Config: { engine: "kv_v1" } })],
  ["names no secret block", secret({}, { Env: { A: "${secret.other.key}" } })],
  ["only a task's own service", { ...secret({}), ...service({ Tags: ["${secret.db.key}"] }) }],
  ["MaxClientDisconnect: is replaced by", { group: { MaxClientDisconnect: SECOND } }],
  ["CNI networks are not supported", network({ Mode: "cni/mine" })],
  ['Hostname: needs Mode "bridge"', network({ Hostname: "web" })],
  ["only one network block", { group: { Networks: [{ Mode: "host" }, { Mode: "host" }] } }],
  ['no network defines a port "db"', service({ PortLabel: "db" })],
  ['must be "grpc" to take', check({ Type: "tcp", GRPCUseTLS: true })],
  ["only HTTP(S), git and S3", artifact({ GetterSource: "hg::https://example.com/${NOMAD_DC}" })],
  ["git fetches only over", artifact({ GetterSource: "git::file:///srv/a.git" })],
  ["SourcePath", template({ EmbeddedTmpl: "", SourcePath: "../../../etc/passwd" })],
  ["cannot be the name of the task's folder", { task: { Name: ".." } }],
  ['KillSignal: "STOP IT" is not a signal', { task: { KillSignal: "stop it" } }],
  ["cannot be a variable's name", { task: { Env: { "A=B": "c" } } }],
  ["ID: is longer than the limit", { job: { ID: "é".repeat(101) } }],
  ["Config.command: is required", { task: { Config: {} } }],
  ["Config.comand: is not a field", { task: { Config: { command: "true", comand: "${meta.a}" } } }],
  ["Config.args: must be a list", { task: { Config: { command: "true", args: "${meta.a}" } } }],
  ["Config.privileged: must be true or false", docker({ privileged: "yes" })],
];

/** Jobs close to the ones above, which both take. */
export const VALID: [string, Parts][] = [
  ["a count of zero", { group: { Count: 0 } }],
  ["no deployments", update({ MaxParallel: 0 })],
  ["no progress deadline", update({ ProgressDeadline: 0, HealthyDeadline: 3600 * SECOND })],
  ["no migration", { group: { Migrate: { MaxParallel: 0 } } }],
  ["no rescheduling", reschedule({ Attempts: 0, Unlimited: false })],
  ["the shortest reschedule delay", reschedule({ Delay: 5 * SECOND })],
  ["constant delays that just fit", limited("constant", 4, 40)],
  ["exponential delays that just fit", limited("exponential", 4, 81)],
  ["fibonacci delays that just fit", limited("fibonacci", 5, 50)],
  ["a year's wait for a node", { group: { Disconnect: { LostAfter: 365 * 86_400 * SECOND } } }],
  ["distinct_hosts with no attribute", constraint("", "distinct_hosts", "true")],
  ["distinct_property with no count", constraint("${meta.a}", "distinct_property")],
  ["a negative affinity", affinity({ Weight: -100 })],
  ["a six-field cron", periodic({ Spec: "*/15 * * * * *", TimeZone: "Europe/Rome" })],
  ["a parameterized sysbatch job", { job: { Type: "sysbatch", ParameterizedJob: { Payload: "required" } } }],
  [
    "one port on two host networks",
    network({ ReservedPorts: ["a", "b"].map((Label) => ({ Label, Value: 80, HostNetwork: Label })) }),
  ],
  ["an interpolated service name", service({ Name: "web-${NOMAD_ALLOC_INDEX}" })],
  ["a group's service on a port number", service({ PortLabel: "8080" })],
  ["a container's own port", taskService({ PortLabel: "80", AddressMode: "driver" })],
  ["a template in the shared folder", template({ DestPath: "../alloc/x" })],
  ["a template with a leading slash", template({ DestPath: "/local/x" })],
  ["unlimited memory_max", resources({ MemoryMaxMB: -1 })],
  ["cores alone", resources({ Cores: 2 })],
  ["an option that the node resolves", docker({ privileged: "${meta.privileged}" })],
];
