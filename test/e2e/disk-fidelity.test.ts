import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allocPath, linesIn } from "../agent/sketches.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const NOBODY = 65534;
const AS_NOBODY = ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"];

const FILL = `set -e
cd "$NOMAD_ALLOC_DIR/data"
mkdir -p read-only/inner closed/inner inherits
truncate -s 50M sparse; echo middle >> sparse; truncate -s 100M sparse
for name in read-only/inner/file closed/inner/file inherits/older unreadable listed "$(printf 'odd\\377\\n name')"; do
  echo "$name" > "$name"
  setfattr -n user.note -v 0x00ff0a "$name"
  touch -d "2001-02-03 04:05:06.789" "$name"
done
setfattr -n user.note -v folder read-only
setfacl -m u:4321:r listed read-only
setfacl -d -m g:4321:rwx inherits
ln closed/inner/file "$NOMAD_TASK_DIR/twin"
ln -s /etc read-only/absolute
ln -s ../../sparse closed/inner/relative
mkfifo pipe
if [ "$(id -u)" = 0 ]; then
  chown -h 1234:5678 listed read-only/absolute inherits/older
  chmod 6755 inherits/older
  setfattr -n security.capability -v 0sAQAAAgAgAAAAAAAAAAAAAAAAAAA= inherits/older
  setfattr -n trusted.note -v root sparse
fi
chmod -R a-w read-only listed odd* closed
chmod 0 unreadable closed/inner/file closed/inner closed
chmod 555 . "$NOMAD_TASK_DIR"
`;

const DESCRIBE = `for folder in alloc/data main/local; do
  find $folder -printf '%p %y %m %U:%G %n %T@ %l\\n' | sort
  find $folder -type f -printf '%p %s %b ' -exec sh -c 'cksum < "$0"' {} ';' | sort
  find $folder -print0 | sort -z | xargs -0 getfattr -h -d -m - -e hex
done`;

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: ["root1", "root2"].map((name) => ({ name, pool: name })) });
  chmodSync(cluster.dir, 0o777);
  chmodSync(cluster.file("processes", ""), 0o666);
  cluster.file("fill", FILL);
  for (const name of ["nobody1", "nobody2"]) {
    mkdirSync(join(cluster.dir, name));
    chownSync(join(cluster.dir, name), NOBODY, NOBODY);
    await cluster.startAgent({ name, pool: name, under: AS_NOBODY });
  }
});

afterAll(() => cluster?.stop());

function describeDisk(alloc: Json) {
  const options = { cwd: allocPath(cluster, alloc), env: { ...process.env, LC_ALL: "C" }, encoding: "latin1" } as const;
  return execFileSync("sh", ["-c", DESCRIBE], options);
}

/** Runs the next version of a job in a pool. Its task closes even the folders around its disk. */
async function runOn(id: string, pool: string): Promise<Json> {
  const runs = linesIn(cluster, id).length;
  const fill = `[ -e ../alloc/data/sparse ] || sh ${cluster.dir}/fill || exit`;
  const script = `${fill}; chmod 0 ../alloc .; echo $NOMAD_ALLOC_ID >> ${cluster.dir}/${id}; exec sleep 600`;
  const group = { EphemeralDisk: { Migrate: true } };
  await cluster.submit({ id, script, job: { NodePool: pool }, group, task: { Env: { runs: `${runs}` } } });
  const allocId = await until(`${id} runs on ${pool}`, () => linesIn(cluster, id)[runs]);
  return cluster.api(`/v1/allocation/${allocId}`);
}

test.each(["root", "nobody"])(
  "under an agent run as %s, a disk is taken over and migrates exactly as it is",
  async (user) => {
    const original = describeDisk(await runOn(user, `${user}1`));
    expect(original).toMatch(/alloc\/data\/closed d 0 .*system\.posix_acl_default=.*user\.note=0x00ff0a/s);

    expect(describeDisk(await runOn(user, `${user}1`))).toBe(original);
    expect(describeDisk(await runOn(user, `${user}2`))).toBe(original);

    await cluster.api(`/v1/job/${user}?purge=true`, undefined, "DELETE");
    await until("the first node has collected its folders", async () => {
      await cluster.api("/v1/system/gc", {});
      const folder = join(cluster.dir, `${user}1/alloc`);
      return existsSync(folder) && readdirSync(folder).length === 0;
    });
  },
);
