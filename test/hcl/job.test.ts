import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { HclError } from "../../src/hcl/error.ts";
import { parseJob } from "../../src/hcl/job/parse-job.ts";

const fixture = (name) => readFileSync(new URL(`fixtures/${name}.nomad.hcl`, import.meta.url), "utf8");
const parse = (source, options = {}) => parseJob(source, { filename: "app.hcl", ...options });
const task = (body) => parse(`job "j" {\ngroup "g" {\ntask "t" {\n${body}\n}\n}\n}`).TaskGroups[0].Tasks[0];

describe("a job with variables, locals and dynamic blocks", () => {
  const source = fixture("shop");

  test("gives the API's form", () => {
    const { TaskGroups, ...job } = parse(source, { vars: { stage: "live" } });
    expect(job).toEqual({
      ID: "shop",
      Name: "shop",
      Datacenters: ["dc1", "live-dc"],
      Meta: { "shop.owner": "Zoë", stage: "live" },
      Constraints: [{ LTarget: "${node.pool}", Operand: "!=", RTarget: '${meta["spare"]}' }],
    });
    expect(TaskGroups.map((group) => group.Name)).toEqual(["api", "web"]);
    expect(TaskGroups[1]).toEqual({
      Name: "web",
      Count: 6,
      Networks: [
        {
          DynamicPorts: [{ Label: "http", To: 8080 }],
          ReservedPorts: [
            { Label: "web-00", Value: 8081 },
            { Label: "web-01", Value: 8082 },
          ],
        },
      ],
      Services: [{ Name: "shop-web", PortLabel: "http", Provider: "nomad", Tags: ["http=HTTP", "public=PUBLIC"] }],
      Tasks: [
        {
          Name: "server",
          Driver: "docker",
          Config: {
            image: "registry.example/shop:1.4",
            args: ["--listen", "${attr.unique.network.ip-address}:${NOMAD_PORT_http}", "--home=${HOME}"],
            labels: [{ app: "web" }],
            sysctl: { a: 1, b: 2 },
            logging: [{ type: "json-file", config: [{ "max-size": "1m" }] }],
          },
          Env: { CHANNEL: "123456789012345678", DEBUG: "false", RATIO: "0.5" },
          Resources: { MemoryMB: 115 },
          Templates: [
            {
              DestPath: "local/peers",
              EmbeddedTmpl: '# {{ env "NOMAD_ALLOC_ID" }} at 100%\napi:9000\n\n  crème brûlée \\n ${kept}\n',
              ChangeMode: "restart",
              Splay: 5e9,
              Perms: "0644",
              ErrMissingKey: false,
            },
          ],
        },
      ],
    });
  });

  test.each([
    ["a byte-order mark", `\uFEFF${source}`],
    ["CRLF", source.replaceAll("\n", "\r\n")],
    ["CR", source.replaceAll("\n", "\r")],
    ["tabs", source.replace(/^ {2,10}(?=\w)/gm, "\t").replaceAll(" = ", "\t=\t")],
    ["decomposed accents", source.normalize("NFD")],
    ["no final newline", source.trimEnd()],
  ])("is the same when saved with %s", (_, variant) => {
    expect(variant).not.toBe(source);
    expect(parse(variant)).toEqual(parse(source));
  });
});

describe("blocks", () => {
  const job = parse(fixture("every-block"));

  test("a task outside a group gets a group of its own", () => {
    expect(job.TaskGroups[0]).toMatchObject({ Name: "bare", Tasks: [{ Name: "bare" }] });
  });

  test("a task takes the nearest vault block", () => {
    const vaults = job.TaskGroups.flatMap((group) => group.Tasks).map(({ Vault }) => Vault.Role ?? Vault.Namespace);
    expect(vaults).toEqual(["jobrole", "jobrole", "r", "gv"]);
  });

  test("the unnamed identity is set apart from the others", () => {
    expect(job.TaskGroups[2].Tasks[0]).toMatchObject({
      Identity: { Env: true },
      Identities: [{ Name: "x", TTL: 1e9 }],
    });
  });

  test.each([
    ['version = "> 1"', { Operand: "version", RTarget: "> 1" }],
    ['set_contains_any = "a"', { Operand: "set_contains_any", RTarget: "a" }],
    ["distinct_hosts = true", { Operand: "distinct_hosts", RTarget: "true" }],
    [
      "distinct_property = meta.rack\nvalue = 2",
      { Operand: "distinct_property", LTarget: "${meta.rack}", RTarget: "2" },
    ],
    ["is_set = false", { Operand: "is_not_set" }],
    ['value = "a"', { Operand: "=", RTarget: "a" }],
  ])("constraint { %j }", (body, constraint) => {
    expect(task(`constraint {\n${body}\n}`).Constraints).toEqual([constraint]);
  });

  test("zero, false and empty blocks are kept, and null is left out", () => {
    expect(task("restart { attempts = 0 }\nlogs {}\nleader = false\nuser = null\nenv { A = null }")).toEqual({
      Name: "t",
      RestartPolicy: { Attempts: 0 },
      LogConfig: {},
      Leader: false,
      Env: {},
    });
  });

  test("config takes an object, labelled blocks and dynamic blocks", () => {
    expect(task("config = { a = { b = 1 } }").Config).toEqual({ a: { b: 1 } });
    expect(task('config {\nport "a" "b" { c = 1 }\n}').Config).toEqual({ port: [{ a: [{ b: [{ c: 1 }] }] }] });
    const dynamic = 'config {\ndynamic "mount" {\nfor_each = [1, 2]\ncontent { n = mount.value }\n}\n}';
    expect(task(dynamic).Config).toEqual({ mount: [{ n: 1 }, { n: 2 }] });
  });

  test("__proto__ is an ordinary name", () => {
    const { Env, Config } = task('env { __proto__ = "a" }\nconfig {\n__proto__ "__proto__" {}\n}');
    expect(JSON.stringify([Env, Config])).toBe('[{"__proto__":"a"},{"__proto__":[{"__proto__":[{}]}]}]');
    const [group] = parse('job "j" {\ngroup "g" {\nvolume "__proto__" {}\n}\n}').TaskGroups;
    expect(Object.keys(group.Volumes)).toEqual(["__proto__"]);
  });
});

describe("JSON", () => {
  const job = { ID: "a", Meta: { text: "${kept} é" }, Priority: 50 };

  test.each([JSON.stringify(job), `\uFEFF\r\n${JSON.stringify({ Job: job }, null, "\t")}`])(
    "%j is read as it is",
    (text) => {
      expect(parse(text)).toEqual(job);
    },
  );

  test.each([
    ['{\n  "ID": "a",\n}', "app.hcl:3:1: Invalid JSON: expected a key"],
    ['{"ID": "a"} x', "expected nothing more"],
    ['{"job": {"a": {}}}', 'an object with an "ID"'],
  ])("%j is refused", (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });

  test("variables are refused, not ignored", () => {
    expect(() => parse('{"ID": "a"}', { vars: { a: "1" } })).toThrow("no variables");
  });
});

describe("errors", () => {
  test("show the place, the line and the likely name", () => {
    const source = 'job "j" {\r\n\tdatacentres = ["é"]\r\n}';
    expect(() => parse(source)).toThrow(HclError);
    expect(() => parse(source)).toThrow(
      expect.objectContaining({
        status: 400,
        filename: "app.hcl",
        line: 2,
        column: 2,
        message: [
          'app.hcl:2:2: A "job" block has no "datacentres". Did you mean "datacenters"?',
          '  2 |   datacentres = ["é"]',
          "    |   ^",
        ].join("\n"),
      }),
    );
  });

  test("cut a long line and pass no control characters on", () => {
    const source = `job "j" { meta = { a = "${"x".repeat(5000)}\u001b[2J", b = 1 1 } }`;
    expect(() => parse(source)).toThrow(
      expect.objectContaining({ message: expect.stringMatching(/^[\n\P{Cc}]{1,400}$/u) }),
    );
  });

  test.each([
    ["resorces {}", '4:1: A "task" block has no "resorces". Did you mean "resources"?'],
    ["constructor = 1", 'has no "constructor"'],
    ["resources = {}", "is a block"],
    ["driver {}", "is an argument"],
    ["logs {}\nlogs {}", '5:1: Only one "logs" is allowed here; another is on line 4'],
    ["env = {}\nenv {}", 'Only one "env"'],
    ['user = "a"\nuser = "b"', "already set on line 4"],
    ['user = "a" driver = "b"', 'Expected a new line after "user"'],
    ['kill_timeout = "5"', '4:16: Expected a duration such as "30s"'],
    ["resources { cpu = 1.5 }", "Expected a whole number, but got 1.5"],
    ["env = { A = [] }", 'In "A": Expected a string'],
    ['env { "a.b" = 1 }', "has no quotes"],
    ["action {}", "takes one label"],
    ['logs "a" {}', "takes no label"],
    ['action "${a}" {}', "use a dynamic block"],
    ['dynamic "action" {\nforeach = []\n}', 'Did you mean "for_each"?'],
    ["logs {", '1:1: This "job" block has no closing "}"'],
    ['user = "a', "4:8: This string has no closing quote"],
  ])("%j", (body, message) => {
    expect(() => task(body)).toThrow(message);
  });

  test.each([
    ["", 'no "job" block'],
    ['job "a" {}\njob "b" {}', 'only one "job"'],
    ["local {}", 'Did you mean "locals"?'],
  ])("the file %j", (source, message) => {
    expect(() => parse(source)).toThrow(message);
  });
});
