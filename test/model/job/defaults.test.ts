import { describe, expect, test } from "vitest";
import { admitJob } from "../../../src/model/job/admit.ts";
import { fullJob, type Parts, SECOND, writtenJob } from "./written-job.ts";

const admitted = (parts?: Parts) => admitJob(writtenJob(parts)).job;
const groupOf = (parts?: Parts) => admitted(parts).TaskGroups[0];
const taskOf = (parts?: Parts) => groupOf(parts)?.Tasks[0];

// The expected values are those that Nomad 1.11.3 returns for the same jobs.
describe("defaults", () => {
  const health = { MaxParallel: 1, HealthCheck: "checks", MinHealthyTime: 10 * SECOND, HealthyDeadline: 300 * SECOND };
  const update = {
    ...health,
    Stagger: 30 * SECOND,
    ProgressDeadline: 600 * SECOND,
    Canary: 0,
    AutoRevert: false,
    AutoPromote: false,
  };
  const restart = { Attempts: 2, Interval: 1800 * SECOND, Delay: 15 * SECOND, Mode: "fail", RenderTemplates: false };
  const batchRestart = { ...restart, Attempts: 3, Interval: 86_400 * SECOND };
  const forever = {
    Attempts: 0,
    Unlimited: true,
    Delay: 30 * SECOND,
    DelayFunction: "exponential",
    MaxDelay: 3600 * SECOND,
  };
  const once = {
    Attempts: 1,
    Unlimited: false,
    Delay: 5 * SECOND,
    DelayFunction: "constant",
    Interval: 86_400 * SECOND,
  };

  test.each([
    ["service", { Update: update, Migrate: health, ReschedulePolicy: forever, RestartPolicy: restart }],
    ["batch", { Update: null, Migrate: null, ReschedulePolicy: once, RestartPolicy: batchRestart }],
    ["system", { Update: update, Migrate: null, ReschedulePolicy: null, RestartPolicy: restart }],
    ["sysbatch", { Update: null, Migrate: null, ReschedulePolicy: null, RestartPolicy: batchRestart }],
  ])("the policies of a %s job", (Type, policies) => {
    expect(groupOf({ job: { Type } })).toMatchObject(policies);
  });

  test("a job, its group and its task", () => {
    expect(admitted()).toMatchObject({
      Name: "app",
      Type: "service",
      Priority: 50,
      Namespace: "default",
      NodePool: "default",
      Datacenters: ["*"],
      Periodic: null,
    });
    expect(groupOf()).toMatchObject({ Count: 1, EphemeralDisk: { SizeMB: 300, Sticky: false }, Networks: [] });
    expect(taskOf()).toMatchObject({
      KillTimeout: 5 * SECOND,
      Resources: { CPU: 100, MemoryMB: 300 },
      LogConfig: { MaxFiles: 10, MaxFileSizeMB: 10, Disabled: false },
    });
  });

  test("those that follow from another field", () => {
    expect(taskOf({ task: { Resources: { Cores: 2 } } })?.Resources.CPU).toBe(0);
    expect(groupOf({ group: { Scaling: { Min: 2, Max: 4 } } })?.Count).toBe(2);
    expect(groupOf({ group: { Count: 3, Scaling: { Max: 4 } } })?.Scaling?.Min).toBe(3);
    const Artifacts = [{ GetterSource: "https://example.com/bin/tool?v=1", GetterMode: "file" }];
    expect(taskOf({ task: { Artifacts } })?.Artifacts[0]?.RelativeDest).toBe("local/tool");
    const Templates = [{ EmbeddedTmpl: "a", DestPath: "a", ChangeMode: "signal" }];
    expect(taskOf({ task: { Templates } })?.Templates[0]?.ChangeSignal).toBe("SIGHUP");
  });
});

describe("inheritance", () => {
  test("the nearest block wins, field by field, also with a zero or false", () => {
    const group = groupOf({
      job: { Update: { MaxParallel: 3, AutoRevert: true, Canary: 2 }, Reschedule: { Delay: 10 * SECOND } },
      group: {
        Update: { AutoRevert: false, Canary: 0, MaxParallel: null },
        RestartPolicy: { Attempts: 5, Mode: "delay" },
      },
      task: { RestartPolicy: { Attempts: 1 } },
    });
    expect(group?.Update).toMatchObject({ MaxParallel: 3, AutoRevert: false, Canary: 0, Stagger: 30 * SECOND });
    expect(group?.ReschedulePolicy).toMatchObject({ Delay: 10 * SECOND, Unlimited: true });
    expect(group?.Tasks[0]?.RestartPolicy).toMatchObject({ Attempts: 1, Mode: "delay", Delay: 15 * SECOND });
  });

  test("a service names itself, and hands its settings to its checks", () => {
    const check = { Type: "script", Command: "true", Interval: SECOND, Timeout: SECOND, CheckRestart: { Limit: 3 } };
    const Services = [{ CheckRestart: { Limit: 1, Grace: 9 * SECOND }, Checks: [check] }, { Name: "${TASKGROUP}-db" }];
    expect(taskOf({ task: { Services } })?.Services).toMatchObject([
      {
        Name: "app-web-main",
        Provider: "consul",
        Checks: [
          {
            Name: 'service: "app-web-main" check',
            TaskName: "main",
            OnUpdate: "require_healthy",
            CheckRestart: { Limit: 3, Grace: 9 * SECOND, IgnoreWarnings: false },
          },
        ],
      },
      { Name: "web-db" },
    ]);
  });
});

describe("canonical form", () => {
  test("a canonical job is admitted unchanged", () => {
    const { job } = admitJob(fullJob());
    expect(admitJob(JSON.parse(JSON.stringify(job))).job).toStrictEqual(job);
  });

  test("unset, server-assigned and empty unknown fields make no difference", () => {
    const job = {
      Type: null,
      NodePool: "",
      Multiregion: null,
      Future: [],
      Version: 7,
      Status: "running",
      Stable: true,
    };
    expect(admitted({ job, group: { Count: null }, task: { Resources: null, Env: null } })).toEqual(admitted());
  });

  test("keys match whatever their case", () => {
    expect(admitted({ job: { priority: 70, nodepool: "edge" } })).toMatchObject({ Priority: 70, NodePool: "edge" });
  });

  test("__proto__ and constructor are ordinary names", () => {
    const named = (value: unknown) => JSON.parse(`{"__proto__": ${JSON.stringify(value)}}`);
    const group = groupOf({
      group: { Name: "constructor", Volumes: named({ Type: "host", Source: "a" }) },
      task: { Name: "__proto__", Env: named("x"), VolumeMounts: [{ Volume: "__proto__", Destination: "/a" }] },
    });
    expect(Object.keys(group?.Volumes ?? {})).toEqual(["__proto__"]);
    expect(Object.entries(group?.Tasks[0]?.Env ?? {})).toEqual([["__proto__", "x"]]);
    expect(() => admitJob({ ...writtenJob(), ...named("x"), constructor: "x" })).toThrow(
      /__proto__: .*\n.*constructor: /,
    );
  });

  test("jobs share no default with one another", () => {
    admitted().Constraints.push({ LTarget: "a", Operand: "=", RTarget: "b" });
    Object.assign(groupOf()?.EphemeralDisk ?? {}, { SizeMB: 1 });
    expect(admitted().Constraints).toEqual([]);
    expect(groupOf()?.EphemeralDisk.SizeMB).toBe(300);
  });
});
