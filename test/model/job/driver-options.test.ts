import { expect, test } from "vitest";
import { parseDockerConfig } from "../../../src/model/job/drivers/docker.ts";
import { parsePodmanConfig } from "../../../src/model/job/drivers/podman.ts";
import { parseRawExecConfig } from "../../../src/model/job/drivers/raw-exec.ts";
import { parseExecConfig, parseJavaConfig } from "../../../src/model/job/drivers/sandboxed.ts";

test("values convert as they do in HCL, and an empty argument is kept", () => {
  expect(parseRawExecConfig({ command: "sleep", args: [600, true, ""] }).args).toEqual(["600", "true", ""]);
  expect(parseDockerConfig({ image: "a", init: "true", shm_size: "1024" })).toMatchObject({
    init: true,
    shm_size: 1024,
  });
});

test("a block and a map are read alike", () => {
  const mount = { type: "tmpfs", target: "/tmp" };
  const asBlocks = { labels: [{ a: "1" }, { b: "2" }], auth: [{ username: "u" }], mount: [mount] };
  const asMaps = { labels: { a: "1", b: "2" }, auth: { username: "u" }, mounts: [mount] };
  expect(parseDockerConfig({ image: "a", ...asBlocks })).toEqual(parseDockerConfig({ image: "a", ...asMaps }));
  expect(parseDockerConfig({ image: "a", ...asBlocks }).labels).toEqual(asMaps.labels);
});

test("java's options become its arguments", () => {
  const config = { class: "Main", class_path: "a.jar:b.jar", jvm_options: ["-Xmx1g"], args: [1] };
  expect(parseJavaConfig(config, "/java").args).toEqual(["-Xmx1g", "-cp", "a.jar:b.jar", "Main", "1"]);
});

test("a bad option is named", () => {
  expect(() => parseJavaConfig({ args: ["a"] }, "/java")).toThrow("jar_path: is required, unless class is set");
  expect(() => parseExecConfig({ command: "a", cap_add: ["fly"] })).toThrow("cap_add[0]: must be a Linux capability");
  expect(() => parseExecConfig({ command: "a", pid_mode: "all" })).toThrow('pid_mode: must be "private" or "host"');
  expect(() => parseRawExecConfig({ command: "a", work_dir: "here" })).toThrow("work_dir: must be an absolute path");
  expect(() => parseDockerConfig({ image: "a", mounts: [{ source: "/" }] })).toThrow("mounts[0].target: is required");
});

test("podman's options and docker's come to the same container", () => {
  const ofPodman = {
    ...{
      image: "docker://a",
      working_dir: "/w",
      entrypoint: "e",
      userns: "host",
      shm_size: "2k",
      static_ips: ["fd00::1"],
    },
    ...{ devices: ["/dev/a:r"], apparmor_profile: "p", logging: { driver: "journald", options: [{ tag: "t" }] } },
  };
  const ofDocker = {
    ...{ image: "a", work_dir: "/w", entrypoint: ["e"], userns_mode: "host", shm_size: 2048, ipv6_address: "fd00::1" },
    ...{ devices: { host_path: "/dev/a", cgroup_permissions: "r" }, security_opt: ["apparmor=p"] },
    logging: [{ type: "journald", config: [{ tag: "t" }] }],
  };
  expect(parsePodmanConfig(ofPodman)).toMatchObject(parseDockerConfig(ofDocker));
});

test.each([
  [parseDockerConfig, { isolation: "hyperv" }, "isolation: applies only on Windows"],
  [parseDockerConfig, { security_opt: ["credentialspec=file://a.json"] }, "credentialspec applies only on Windows"],
  [parseDockerConfig, { working_dir: "/" }, "working_dir: is not a field"],
  [parseDockerConfig, { oom_score_adj: -1000 }, "oom_score_adj: must be a whole number from 0"],
  [parsePodmanConfig, { work_dir: "/" }, "work_dir: is not a field"],
  [parsePodmanConfig, { shm_size: "lots" }, "shm_size: must be a size"],
  [parsePodmanConfig, { devices: ["zero"] }, "devices[0]: must be of the form"],
  [parsePodmanConfig, { static_ips: ["10.0.0.1", "10.0.0.2"] }, "one IPv4 and one IPv6 address"],
])("%o refuses %j", (parse, config, fault) => {
  expect(() => parse({ image: "a", ...config })).toThrow(fault);
});
