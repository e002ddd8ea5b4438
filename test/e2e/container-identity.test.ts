import { existsSync } from "node:fs";
import { createLocalJWKSet, decodeJwt, jwtVerify } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT_SECRET, runIn } from "../security/callers.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { BUSYBOX, Podman } from "../support/podman.ts";
import { until } from "../support/until.ts";

let podman: Podman;
let cluster: Cluster;

beforeAll(async () => {
  podman = await Podman.start();
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET });
  await podman.forward(Number(new URL(cluster.url).port));
  const env = { DOCKER_HOST: podman.host };
  await cluster.startAgent({
    name: "a",
    drivers: ["docker"],
    env,
    under: podman.inNetwork,
    args: ["--docker-allow-host-paths"],
  });
});

afterAll(async () => {
  await cluster?.stop();
  await podman?.stop();
});

/** Runs a container as a user who is not the agent's, in the network where the server answers. */
function runContainer(id: string, script: string, identities: Json) {
  const Config = { image: BUSYBOX, network_mode: "host", args: ["sh", "-c", script] };
  const task = { Driver: "docker", User: "1234:1234", KillSignal: "SIGKILL", Config, ...identities };
  return runIn(cluster, "default", { id, task });
}

const inside = ({ ID }: Json, ...command: string[]) =>
  cluster.nomad("alloc", "exec", "-i=false", "-t=false", ID, ...command);

test("a container reads its job's variable, and no other, with the token in its file", async () => {
  for (const job of ["reader", "other"]) await cluster.api(`/v1/var/nomad/jobs/${job}`, { Items: { of: job } });
  const alloc = await runContainer("reader", "exec sleep 600", { Identity: { File: true, Env: true } });
  const fetches = (job: string) => {
    const header = '"X-Nomad-Token: $(cat $NOMAD_SECRETS_DIR/nomad_token)"';
    return inside(alloc, "sh", "-c", `wget -Y off -qO- --header ${header} ${cluster.url}/v1/var/nomad/jobs/${job}`);
  };
  expect(JSON.parse((await fetches("reader")).stdout).Items).toEqual({ of: "reader" });
  expect((await fetches("other")).stderr).toContain("403");
  expect((await inside(alloc, "sh", "-c", 'test "$NOMAD_TOKEN" = "$(cat /secrets/nomad_token)"')).code).toBe(0);
  expect((await cluster.request(`/v1/client/fs/cat/${alloc.ID}?path=main/secrets/nomad_token`)).status).toBe(403);
});

test("a container with no network reaches the API through its socket", async () => {
  await cluster.api("/v1/var/nomad/jobs/socket", { Items: { by: "socket" } });
  // The image has no program that can use a Unix socket, so it borrows this machine's.
  const volumes = ["/usr", "/lib", "/lib64"].filter(existsSync).map((path) => `${path}:${path}:ro`);
  const Config = { image: BUSYBOX, network_mode: "none", args: ["sleep", "600"], volumes };
  const alloc = await runContainer("socket", "", { Config, Identity: { Env: true } });
  const ask =
    '-H "X-Nomad-Token: $NOMAD_TOKEN" --unix-socket "${NOMAD_UNIX_ADDR#unix://}" localhost/v1/var/nomad/jobs/socket';
  const { output } = await inside(alloc, "sh", "-c", `stat -c '%u %a' /secrets/api.sock; /usr/bin/curl -sS ${ask}`);
  expect(output).toMatch(/^1234 600\n.*"by":"socket"/);
});

test("named identities are at their usual and chosen paths, and verify with the published key", async () => {
  const paths = {
    usual: ["", "/secrets/nomad_usual.jwt"],
    relative: ["local/tokens/relative.jwt", "/local/tokens/relative.jwt"],
    variable: ["${NOMAD_SECRETS_DIR}/cloud/token", "/secrets/cloud/token"],
  };
  const Identities = Object.entries(paths).map(([Name, [Filepath]]) => ({
    Name,
    Audience: [Name],
    File: true,
    Filepath,
  }));
  const alloc = await runContainer("named", "exec sleep 600", { Identities });
  const keys = createLocalJWKSet(await cluster.api("/.well-known/jwks.json"));
  for (const [audience, [, path]] of Object.entries(paths)) {
    const { payload } = await jwtVerify((await inside(alloc, "cat", path)).stdout, keys, { audience });
    expect(payload.nomad_allocation_id).toBe(alloc.ID);
  }
});

test("a container that is signalled finds the renewed token in its file", async () => {
  const script = "show() { cat /secrets/nomad_token; echo; }; trap show HUP; show; while :; do sleep 0.2; done";
  const Identity = { File: true, TTL: 4e9, ChangeMode: "signal", ChangeSignal: "SIGHUP" };
  const { ID } = await runContainer("renewed", script, { Identity });
  const [first, second] = await until("it has shown two tokens", async () => {
    const log = await cluster.request(`/v1/client/fs/logs/${ID}?task=main&type=stdout&plain=true`);
    const tokens = [...new Set((await log.text()).split("\n").slice(0, -1))];
    return tokens.length > 1 && tokens.map((token) => decodeJwt(token));
  });
  expect(second.exp).toBeGreaterThan(Number(first.exp));
  expect((await cluster.api(`/v1/allocation/${ID}`)).TaskStates.main.Restarts).toBe(0);
});
