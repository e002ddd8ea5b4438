// These need the `nomad` CLI, curl and openssl.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { followGuide } from "../support/guide.ts";
import { ROOT } from "../support/programs.ts";
import { UserShell } from "../support/user-shell.ts";

const API_JOB = `job "api" {
  datacenters = ["eu1"]
  update { min_healthy_time = "0s" }
  group "main" {
    task "main" {
      driver = "raw_exec"
      config {
        command = "sleep"
        args    = ["600"]
      }
    }
  }
}`;

let shell: UserShell;
beforeEach(() => {
  shell = new UserShell();
});
afterEach(() => shell.close());

/** For each guide, how to follow it and what must hold afterwards. */
const GUIDES = {
  async "first-job.md"(path) {
    await followGuide(shell, path);
    const versions = await shell.json("drover job history web");
    const greetings = versions.map(({ TaskGroups }) => TaskGroups[0].Tasks[0].Env.GREETING);
    expect(greetings.toReversed()).toEqual(["Hello", "Howdy", "Oops", "Howdy", "Howdy"]);
  },

  async "replace-a-node.md"(path) {
    await followGuide(shell, path);
    expect(await shell.nodesOf("hello")).toEqual(["bravo", "delta"]);
  },

  async "pending-job.md"(path) {
    await followGuide(shell, path);
    expect(await shell.json("drover job allocs report")).toMatchObject([{ ClientStatus: "complete" }]);
  },

  // A second Drover stands for the old cluster, as the guide only reads and stops there.
  async "from-nomad.md"(path) {
    const old = await Cluster.start();
    onTestFinished(() => old.stop());
    await old.exits(0, "job", "run", "--detach", old.file("api.nomad.hcl", API_JOB));
    await old.api("/v1/var/nomad/jobs/api", { Items: { password: "s3cret" } });

    await followGuide(shell, path, { edit: (page) => page.replace("http://nomad.example.com:4646", old.url) });
    expect(await shell.nodesOf("api")).toEqual(["worker-1"]);
    expect((await shell.json("drover var get nomad/jobs/api")).Items).toEqual({ password: "s3cret" });
    expect((await old.api("/v1/job/api")).Stop).toBe(true);
  },

  async "production.md"(path) {
    await followGuide(shell, path);
    const { stdout } = await shell.typeInSession("drover job allocs clock --json").ended;
    expect(JSON.parse(stdout)).toMatchObject([{ ClientStatus: "running", TaskStates: { tick: { Restarts: 0 } } }]);
    expect((await shell.type("drover job status").ended).output).toContain("Permission denied");
  },
};

test.each(readdirSync(join(ROOT, "docs/guides")))("the guide %s works as written", (name) => {
  return GUIDES[name](`docs/guides/${name}`);
});
