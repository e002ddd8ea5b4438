import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { withoutSecrets } from "../../src/agent/secrets/values.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { filesHolding } from "../support/stored-bytes.ts";
import { until } from "../support/until.ts";
import { ROOT_SECRET } from "./callers.ts";

const PASSWORD = "Open-Sesame-$1-${NOMAD_DC}";
const PLUGIN = `#!/bin/sh
case $1:$2 in
  fingerprint:) echo '{"type": "secrets", "version": "1.2.3"}' ;;
  fetch:broken) echo '{"error": "the safe is shut"}' ;;
  fetch:*) echo "{\\"result\\": {\\"echo\\": \\"$2 $COLOUR $NOMAD_JOB_ID $AGENT_ONLY.\\"}}" ;;
esac`;
const ONE_TRY = { RestartPolicy: { Attempts: 0 }, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
const own = { Name: "db", Provider: "nomad", Path: "nomad/jobs" };

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET });
  const plugins = join(cluster.dir, "plugins");
  mkdirSync(join(plugins, "secrets"), { recursive: true });
  writeFileSync(join(plugins, "secrets/safe"), PLUGIN, { mode: 0o755 });
  const config = cluster.file(
    "agent.hcl",
    `client { common_plugin_dir = "${plugins}", secret_plugin_env = ["COLOUR", "NOMAD_JOB_ID"] }`,
  );
  await cluster.startAgent({ name: "a", args: ["--config", config], env: { AGENT_ONLY: "hidden" } });
  await cluster.api("/v1/namespace", { Name: "team" });
  await cluster.api("/v1/var/nomad/jobs", { Items: { password: PASSWORD, "the.tag": "published" } });
  await cluster.api("/v1/var/vault/kv/app", { Items: { key: "from vault" } });
  await cluster.api("/v1/var/shared?namespace=team", { Items: { key: "from team" } });
  const reads = (namespace: string, path: string) =>
    `namespace "${namespace}" {\n variables {\n path "${path}" { capabilities = ["read"] }\n }\n }\n`;
  const Rules = reads("default", "vault/*") + reads("team", "shared");
  await cluster.api("/v1/acl/policy/app", { Rules, JobACL: { Namespace: "default", JobID: "app" } });
});
afterAll(() => cluster?.stop());

const seen = () => (existsSync(join(cluster.dir, "seen")) ? readFileSync(join(cluster.dir, "seen"), "utf8") : "");
const starts = (count: number) =>
  until(`start ${count}`, () => seen().split("\n").length > count && seen().split("\n"));

test.each([
  ["key", own, "${secret.db.absent}", 'secret "db" has no key "absent"'],
  ["variable", { ...own, Path: "nomad/jobs/variable" }, "", "there is no variable nomad/jobs/variable"],
  ["rights", { ...own, Provider: "vault", Path: "kv/app" }, "", "may not read variable vault/kv/app"],
  ["namespace", { ...own, Config: { namespace: "team" } }, "", "may not read variable nomad/jobs in namespace team"],
  ["plugin", { ...own, Provider: "safe", Path: "broken" }, "", "the plugin says: the safe is shut"],
  ["path", { ...own, Provider: "safe", Path: "--help" }, "", "would take for an option"],
  ["consent", { ...own, Provider: "safe", Env: { SHAPE: "round" } }, "", "secret_plugin_env does not allow SHAPE"],
  ["quoted", own, "${secret.db.password}", 'binary "[secret]" could not be found'],
])("a task that lacks its %s fails, and says why", async (id, secret, command, message) => {
  const task = { Secrets: [secret], Config: { command: command || "/bin/true" } };
  await cluster.submit({ id, type: "batch", group: ONE_TRY, task });
  const { TaskStates } = await until("it fails", async () =>
    (await cluster.allocations(id)).find(({ ClientStatus }) => ClientStatus === "failed"),
  );
  expect(TaskStates.main.Events.map(({ DisplayMessage }: Json) => DisplayMessage).join()).toContain(message);
});

test("a job waits for a node that has its plugin", async () => {
  const { EvalID } = await cluster.submit({ id: "waits", task: { Secrets: [{ ...own, Provider: "other" }] } });
  const { FailedTGAllocs } = await until("it is evaluated", async () => {
    const evaluation = await cluster.api(`/v1/evaluation/${EvalID}`);
    return evaluation.Status === "complete" && evaluation;
  });
  expect(JSON.stringify(FailedTGAllocs)).toContain("plugins.secrets.other.version");
});

test("every provider's values reach the task, and nowhere else", async () => {
  const Secrets = [
    own,
    { Name: "v", Provider: "vault", Path: "kv/data/${NOMAD_JOB_ID}" },
    { Name: "t", Provider: "nomad", Path: "shared", Config: { namespace: "team" } },
    { Name: "p", Provider: "safe", Path: "a/b", Env: { COLOUR: "red", NOMAD_JOB_ID: "forged" } },
  ];
  const check = { Type: "script", Command: "/bin/echo", Args: ["${secret.db.password}"], Interval: 1e9, Timeout: 30e9 };
  await cluster.submit({
    script: `echo "$P|\${secret.v.key}|$NOMAD_META_t|\${secret.p.echo}" >> ${cluster.dir}/seen; exec sleep 600`,
    group: { RestartPolicy: { Attempts: 5, Delay: 1e6 } },
    task: {
      Secrets,
      Env: { P: "${secret.db.password}" },
      Meta: { t: "${secret.t.key}" },
      Services: [{ Name: "app", Tags: ["${secret.db.the.tag}"], Checks: [check] }],
    },
  });
  expect((await starts(1))[0]).toBe(`${PASSWORD}|from vault|from team|a/b red app .`);
  const [service] = await until("it is listed", async () => {
    const instances = await cluster.api("/v1/service/app");
    return instances.length > 0 && instances;
  });
  expect(service.Tags).toEqual(["published"]);
  const checks = await cluster.api(`/v1/client/allocation/${service.AllocID}/checks`);
  expect(Object.values(checks)).toMatchObject([{ Output: "[secret]\n" }]);
  expect(filesHolding(cluster.dir, "Open-Sesame")).toEqual([`${cluster.dir}/seen`]);
  expect(cluster.program("a").output).not.toContain("Sesame");
});

test("a restart takes new values, or the last ones if the agent has restarted while the server is away", async () => {
  await cluster.api("/v1/var/vault/kv/app", { Items: { key: "rotated" } });
  process.kill(cluster.running()[0].pid, "SIGKILL");
  const [, second] = await starts(2);
  expect(second).toContain("|rotated|");

  await Promise.all([cluster.kill("server"), cluster.kill("a")]);
  await cluster.launchAgent({ name: "a" });
  process.kill(cluster.running()[0].pid, "SIGKILL");
  expect((await starts(3))[2]).toBe(second);
});

test("a value is found in a message though it is escaped or cut short", () => {
  const value = `a "long" value/${"x".repeat(200)}`;
  const hidden = (text: string) =>
    withoutSecrets(
      text,
      new Map([
        ["secret.a.b", value],
        ["secret.a.c", "1"],
      ]),
    );
  expect(hidden(`exit 1: ${JSON.stringify(value.slice(0, 120))}…`)).toBe('exit 1: "[secret]"…');
  expect(hidden(`GET /${encodeURIComponent(value)} failed`)).toBe("GET /[secret] failed");
});

test("a short value is hidden where it is quoted, and not where it matches by chance", () => {
  const hidden = (text: string) => withoutSecrets(text, new Map([["secret.a.pin", "127"]]));
  expect(hidden('binary "127" could not be found')).toBe('binary "[secret]" could not be found');
  expect([hidden("127\n"), hidden("GET /a?pin=127&b")]).toEqual(["[secret]\n", "GET /a?pin=[secret]&b"]);
  expect(hidden("Exit Code: 127, at http://127.0.0.1:1270")).toBe("Exit Code: 127, at http://127.0.0.1:1270");
});
