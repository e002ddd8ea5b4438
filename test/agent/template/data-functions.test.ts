import { describe, expect, test } from "vitest";
import { failure, output, renderIn } from "./world.ts";

const variables = {
  app: { greeting: "hello", port: "80" },
  consul: { top: "t" },
  "consul/site_com/db": { "config.yml": "y", host: "h", blank: "" },
  "consul/site_com/db/replica": { host: "r" },
  "consul/site_com/db2": { host: "other" },
  "vault/kv/app": { password: "hunter2" },
  "vault/kv/team/a": { x: "1" },
  "vault/kv/team/b": { x: "2" },
};

const services = [
  { nodeName: "a", tags: ["v1.2"], meta: { shard: "1" } },
  { nodeName: "b", nodeId: "id-b", datacenter: "dc2", meta: { shard: "12" } },
  { nodeName: "c", healthy: false },
];

test("nomadService leaves out a failing instance only under Consul's provider, and chooses among the rest", () => {
  const consul = services.map((service) => ({ ...service, provider: "consul" }));
  const ports = (call: string, among: typeof services) =>
    output(`{{ range ${call} }}{{ .Port }}{{ end }}`, { services: among });
  expect([ports('nomadService "web"', services), ports('nomadService "web"', consul)]).toEqual(["012", "01"]);
  for (const key of "abcdef") expect(ports(`nomadService 2 "${key}" "web"`, consul)).toBe("01");
  expect([ports('service "web"', consul), ports('service "web|any"', consul)]).toEqual(["01", "012"]);
});

test("service gives an instance that warns only when asked to", () => {
  const source = '{{ len (service "web") }} {{ range service "web|passing,warning" }}{{ .Status }}{{ end }}';
  expect(output(source, { services: [{ healthy: false, warning: true }] })).toBe("0 warning");
});

test.each([
  ['{{ with nomadVar "app" }}{{ .greeting | toUpper }} {{ eq .port "80" }}{{ end }}', "HELLO true"],
  ['{{ (nomadVar "app").Metadata.ModifyTime }}', "1970-01-02 00:01:01.5 +0000 UTC"],
  ['{{ (nomadVar "app").Metadata.ModifyTime.Time.Format "Mon Jan _2 06 03:04PM Z07:00" }}', "Fri Jan  2 70 12:01AM Z"],
  ['{{ key "top" }}{{ key "/site.com/db/config.yml" }}', "ty"],
  ['{{ keyExists "site.com/db/blank" }} {{ keyExists "site.com/db/no" }} {{ keyExists "no/no" }}', "true false false"],
  ['{{ keyOrDefault "site.com/db/host" "d" }}{{ keyOrDefault "no/no" "d" }}', "hd"],
  ['{{ range ls "site.com/db/" }}{{ .Key }}={{ .Value }} {{ end }}', "blank= config.yml=y host=h "],
  ['{{ tree "site.com/db" | explode | toJSON }}', '{"blank":"","config.yml":"y","host":"h","replica":{"host":"r"}}'],
  [
    '{{ range $k, $v := tree "site.com/db" | byKey }}{{ $k }}{{ range $v }} {{ .Key }}{{ end }}{{ end }}',
    "replica host",
  ],
  ['{{ with secret "kv/app" }}{{ .Data.password }} {{ .Data.data.password }}{{ end }}', "hunter2 hunter2"],
  ['{{ with secret "kv/data/app" }}{{ .Data.password }} {{ index .Data.data "password" }}{{ end }}', "hunter2 hunter2"],
  [
    '{{ (secret "kv/app").Data }} {{ sprig_keys (secret "kv/data/app").Data }}',
    "map[password:hunter2] [data metadata]",
  ],
  ['{{ secrets "kv/" }} {{ secrets "kv/metadata/team" }}', "[app team/] [a b]"],
  ['{{ range service "web" }}{{ .Node }}:{{ .Port }}@{{ .NodeAddress }} {{ end }}', "a:0@10.0.0.0 b:1@10.0.0.1 "],
  ['{{ range service "web|any" }}{{ .Status }} {{ end }}', "passing passing critical "],
  ['{{ range service "web" "critical,warning" }}{{ .Node }}{{ end }}', "c"],
  ['{{ range service "v1.2.web" }}{{ .Node }}{{ end }} {{ range service "web@dc2" }}{{ .Node }}{{ end }}', "a b"],
  ['{{ range service "web~_agent" }}{{ .Node }}{{ end }}', "ba"],
  ['{{ service "web" | byMeta "shard|int" | sprig_keys }}', "[00001 00012]"],
  ['{{ len (nomadService "web") }} {{ range services }}{{ .Name }}{{ end }}', "3 web"],
  ["{{ range nodes }}{{ .Node }}{{ end }} {{ with node }}{{ .Node.Address }}{{ end }}", "ab 10.0.0.1"],
  ['{{ sockaddr `GetAllInterfaces | include "network" "127.0.0.1/32" | attr "address"` }}', "127.0.0.1"],
])("%s", (source, expected) => {
  expect(output(source, { variables, services })).toBe(expected);
});

test("a choice of instances spreads over keys, and stays when another instance goes", () => {
  const all = Array.from({ length: 6 }, (_, n) => ({ allocId: `alloc${n}`, port: n }));
  const choice = (key: number, among: typeof all) =>
    output(`{{ range nomadService 1 "${key}" "web" }}{{ .Port }}{{ end }}`, { services: among });
  const keys = Array.from({ length: 60 }, (_, key) => key);
  expect(new Set(keys.map((key) => choice(key, all))).size).toBe(6);
  for (const key of keys.filter((each) => choice(each, all) !== "0")) {
    expect(choice(key, all.slice(1))).toBe(choice(key, all));
  }
});

describe("data that is not there", () => {
  test("everything missing is named, with the variable that would supply it", () => {
    const source = '{{ nomadVar "a" }}{{ key "x/y" }}{{ secret "kv/data/b" }}{{ nomadVarListSafe "c" }}{{ len nil }}';
    expect(output(source)).toEqual({
      status: "missing",
      missing: [
        "variable a",
        "key x/y (item y of variable consul/x)",
        "secret kv/data/b (variable vault/kv/b)",
        "any variable under c",
      ],
    });
  });

  test("one rendering finds every independent dependency, so one lookup serves them", () => {
    const { outcome, dependencies } = renderIn('{{ (nomadVar "a").x }}{{ service "web" }}', {
      lookUp: () => undefined,
    });
    expect(outcome.status).toBe("unfetched");
    expect(dependencies.map(({ kind }) => kind)).toEqual(["variable", "service"]);
  });

  test("a variable that may not be read is not taken to be absent", () => {
    expect(output('{{ nomadVarExists "a" }}', { lookUp: () => ({ found: null, denied: true }) })).toEqual({
      status: "missing",
      missing: ["permission to read variable a"],
    });
  });
});

test.each([
  ['{{ nomadVar "app@other" }}', "its own namespace"],
  ['{{ nomadVar "a.b" }}', "invalid variable path"],
  ['{{ secret "pki/issue/x" "common_name=a" }}', "dynamic secrets"],
  ['{{ secret "kv/data/app?version=1" }}', "only its latest version"],
  ['{{ service "web|fine" }}', "a health filter is"],
  ['{{ sockaddr "Nope" }}', 'line 1, column 4: sockaddr: function "Nope" is not defined'],
  ['{{ range 2000 }}{{ nomadVarExists (print "v" .) }}{{ end }}', "at most 1000"],
])("%s is an error", (source, reason) => {
  expect(failure(source, { variables })).toContain(reason);
});

test.each(["parseJSON", "parseYAML", "parseInt", "parseFloat", "parseBool", "base64Decode"])(
  "an error from %s does not quote the secret",
  (name) => {
    const reason = failure(`{{ (nomadVar "s").x | ${name} }}`, { variables: { s: { x: "{hunter2" } } });
    expect(reason).toContain(`${name}: the text is not`);
    expect(reason).not.toContain("hunter2");
  },
);
