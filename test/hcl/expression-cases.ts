/** Expressions and their values. The end-to-end suite checks that Nomad gives these same values. */
export const EXPRESSION_CASES: [string, unknown][] = [
  // Operators and numbers
  ["[1 + 2 * 3, (1 + 2) * 3, 10 / 4, -5 % 3, 2 - -1, 10 - 2 - 3, 007, 1e3]", [7, 9, 2.5, -2, 3, 5, 7, 1000]],
  [
    '[1 < 2 == true, !true || true && false, 1 == "1", [1] == [1], {a = 1} != {a = 2}]',
    [true, false, false, true, true],
  ],
  ['["1" + 1, "2" >= 10, !"true"]', [2, false, false]],
  [
    '"${0.1 + 0.2} ${1e21} ${1e-7} ${1.10} ${100 * 1.1} ${2 / 3 * 3}"',
    "0.3 1000000000000000000000 0.0000001 1.1 110 2",
  ],
  ['"id ${12345678901234567890 + 1}"', "id 12345678901234567891"],
  ["[floor(4.35 * 100), ceil(1.1 * 100), ceil(0.07 * 100)]", [435, 110, 7]],
  ["(true ?\n 1 :\n 2)", 1],
  ["false ? 1 : false ? 2 : 3", 3],
  ['[true ? 1 : "a", true ? [1] : ["a"], true ? {a = 1} : {b = "x"}]', ["1", ["1"], { a: "1" }]],
  ["[true ? null : 1, true ? [1] : [], true ? 1 : [][0]]", [null, [1], 1]],
  // Collections
  ['{a = 1, a = 2, 3 = 4, null = 5, "b.c": 6, (upper("d")) = 7}', { a: 2, 3: 4, null: 5, "b.c": 6, D: 7 }],
  ["{\n a = 1 # note\n\n b = [\n 2, /* two */\n ],\n}", { a: 1, b: [2] }],
  ['[[1, 2]["1"], [[3]].0[0], {a-b = {c = 4}}.a-b["c"]]', [2, 3, 4]],
  ["[for k, v in {b = 1, a = 2, B = 3} : k]", ["B", "a", "b"]],
  ['[for i, v in ["a", "b", "c"] : "${i}${v}" if i != 1]', ["0a", "2c"]],
  ['[for k, v in setunion(["b", "a"]) : k]', ["a", "b"]],
  ["{\n for n in [1, 2, 1] :\n n => n...\n}", { 1: [1, 1], 2: [2] }],
  ["[for x in [1] : [for x in [x + 1] : x]]", [[2]]],
  ['[null[*], "a"[*], [{a = [1]}, {a = [2]}][*].a[0], [{a = [1]}, {a = [2]}].*.a[1]]', [[], ["a"], [1, 2], [2]]],
  ["max([1, 5, 2]...)", 5],
  // Strings and templates
  [String.raw`"\t\"\\\n\u00e9\U0001F600"`, '\t"\\\né😀'],
  [String.raw`"e\u0301" == "é"`, true],
  ['"$${a} %%{a} $$a $$${a} %% $ %"', "${a} %{a} $$a $${a} %% $ %"],
  ['["${[1]}", "${"${true}"}", "${1 +\n 2}", "a${"b${"c"}"}"]', [[1], true, 3, "abc"]],
  ['"a \\n ${~ "b" ~} \\n c"', "abc"],
  ['"%{ if true ~} a %{~ else } b %{ endif }%{ if false }c%{ else }d%{ endif }"', "ad"],
  ['"%{ for k, v in {b = 1, a = 2} }${k}${v},%{ endfor }"', "a2,b1,"],
  ["<<E\nE\n", ""],
  ["<<E\n${1}\nE\n", "1\n"],
  ['<<E\n  a\\n "b" # c\nE2\n  E  \n', '  a\\n "b" # c\nE2\n'],
  ['<<-E\n    a\n\n  \n      b ${"v"}\n    ${"v"} c\n\t  \t d\n  E\n', "a\n\n  \n  b v\nv c\n d\n"],
  ['<<-E\n  a\n${"v"}\n  E\n', "  a\nv\n"],
  ['<<-E\n    a\n  ${~ "v"}\n    b\n  E\n', "    a\nv\n    b\n"],
  ["<<-E\n  %{ for x in [1, 2] ~}\n  a ${x}\n  %{ endfor ~}\n  z\n  E\n", "  a 1\n  a 2\n  z\n"],
  ["<<E\n%{ for x in [1, 2] ~}\n  a ${x}\n\n%{~ endfor ~}  \n\n z\nE\n", "  a 1\n  a 2\n\n z\n"],
  ["<<A\n${upper(<<B\nb\nB\n)}a\nA\n", "B\na\n"],
  // Runtime references
  [
    '[node.pool, "${attr.unique.network.ip-address}", NOMAD_X]',
    ["${node.pool}", "${attr.unique.network.ip-address}", "${NOMAD_X}"],
  ],
  [
    '"${meta["a.b"]}:${ NOMAD_PORT_http }:${list.0}:${~ cut ~}:${\nfolded\n}"',
    '${meta["a.b"]}:${ NOMAD_PORT_http }:${list.0}:${cut}:${folded}',
  ],
  ['[for x in [1] : "${x}${y}"]', ["1${y}"]],
  ['[upper("${name}"), try(name, 1)]', ["${NAME}", "${name}"]],
  // Functions
  ['[try({a = 1}.b, [][0], "d"), can([][0]), can(1), convert("1", number)]', ["d", false, true, 1]],
  ["convert({a = [1, 1]}, map(set(string)))", { a: ["1"] }],
  ["[abs(-2), ceil(1.2), floor(-1.2), log(8, 2), min(3, 1), pow(2, 3), signum(-3)]", [2, 2, -2, 3, 1, 8, -1]],
  ['[parseint("ff", 16), parseint("-101", 2), parseint("aA", 62)]', [255, -5, 656]],
  ['[chomp("a\\r\\n\\n"), indent(2, "a\\nb\\n"), join(",", [1], [true])]', ["a", "a\n  b\n  ", "1,true"]],
  ['[lower("ÉA"), upper("ßé"), title("hello wORLD-x_y o\'n")]', ["éa", "ßÉ", "Hello WORLD-X_y O'N"]],
  ['[replace("a.b", "/./", "x"), replace("a.b", ".", "$&"), replace("ab", "", "-")]', ["a.b", "a$&b", "-a-b-"]],
  ['[split("", "a😀"), split(",", ""), split(",", "a,,b")]', [["a", "😀"], [""], ["a", "", "b"]]],
  ['[strlen("👨‍👩‍👧é"), strrev("a👍🏽"), reverse("abc")]', [2, "👍🏽a", "cba"]],
  [
    '[substr("hello", -3, -1), substr("hello", 1, 0), substr("hello", 10, 2), substr("hello", -10, 2)]',
    ["llo", "", "", "he"],
  ],
  ['[trim("?!a?", "!?"), trimprefix("aab", "a"), trimsuffix("abb", "b"), trimspace(" a\\n")]', ["a", "ab", "ab", "a"]],
  ['regex_replace("ab", "(?P<n>a)(b)", "$2$${n}$1x|$$")', "ba|$"],
  ['[regex_replace("baac", "a*", "-"), regex_replace("A.é", "(?i)[^a]", "_")]', ["-b-c-", "A__"]],
  [
    'format("%5s|%-5s|%05d|%+d|%q|%t|%%|%[1]s|%.2s", "a", "b", -3, 1, "q", true)',
    '    a|b    |-0003|+1|"q"|true|%|a|b',
  ],
  ['format("%x %X %#x %b %o", 255, 255, 255, 5, 8)', "ff FF 0xff 101 10"],
  [
    'format("%f %.2f %.0f %5.1f %e %g %g", 1, 3.14159, 2.5, 1.25, 1234.5, 1234567, 0.5)',
    "1.000000 3.14 2   1.2 1.234500e+03 1.234567e+06 0.5",
  ],
  [
    'format("%v %#v %v %v %v %v", "a", "a", [1, "a"], null, 1.5, 1234567890123)',
    'a "a" [1,"a"] null 1.5 1.234567890123e+12',
  ],
  ['[formatlist("%s-%s", ["a", "b"], "c"), formatlist("%s", [])]', [["a-c", "b-c"], []]],
  ["[chunklist([1, 2, 3], 2), chunklist([1, 2], 0)]", [[[1, 2], [3]], [[1, 2]]]],
  ['[coalesce("", "a"), coalesce(null, 1, "a"), coalescelist([], [1])]', ["", "1", [1]]],
  ['[compact(["a", "", null]), concat([1], ["a"]), distinct([1, "1", 2])]', [["a"], [1, "a"], ["1", "2"]]],
  [
    '[contains([1], "1"), contains(["a"], "a"), element([1, 2], 3), element([1, 2], -1), index(["a", "b"], 1)]',
    [false, true, 2, 2, "b"],
  ],
  [
    "[flatten([[1, [2]], 3]), keys({b = 1, a = 2}), values({b = 1, a = 2}), length([1, 2])]",
    [[1, 2, 3], ["a", "b"], [2, 1], 2],
  ],
  ['[lookup({a = 1}, "a", 2), lookup({a = 1}, "constructor", "x"), merge({a = 1}, null, {a = 2})]', [1, "x", { a: 2 }]],
  ["[range(3), range(3, 0), range(0, 1, 0.25), range(0)]", [[0, 1, 2], [3, 2, 1], [0, 0.25, 0.5, 0.75], []]],
  ['[slice([1, 2, 3], 1, 2), sort([9, 10]), zipmap(["a"], [1])]', [[2], ["10", "9"], { a: 1 }]],
  ['[setunion([2, 10], [1]), setintersection(["a", "b"], ["b", "c"])]', [[1, 2, 10], ["b"]]],
  [
    'setproduct([1, 2], ["a", "b"])',
    [
      [1, "a"],
      [1, "b"],
      [2, "a"],
      [2, "b"],
    ],
  ],
  ['[base64encode("é"), base64decode("w6k="), urlencode("a b/é~*")]', ["w6k=", "é", "a+b%2F%C3%A9~%2A"]],
  ['csvdecode("a,b\\n\\"1,5\\",2\\n\\n")', [{ a: "1,5", b: "2" }]],
  ['jsonencode({b = "<é", a = [1.0, null], 10 = 1, 9 = 2})', '{"10":1,"9":2,"a":[1,null],"b":"\\u003cé"}'],
  ['jsondecode("{\\"a\\": [1.5, true, \\"\\\\u00e9$${x}\\"]}")', { a: [1.5, true, "é${x}"] }],
  [
    'yamldecode("a: yes\\nb: 010\\nc: 2020-01-01\\nx: &x {k: [1, ~]}\\nz: {<<: *x}")',
    { a: true, b: 10, c: "2020-01-01T00:00:00Z", x: { k: [1, null] }, z: { k: [1, null] } },
  ],
  [
    'yamlencode({b = [1, {c = "x\\ny\\n", d = [], f = [[1, 2]]}], a = null, m = {n = "x\\ny"}})',
    '"a": null\n"b":\n- 1\n- "c": |\n    x\n    y\n  "d": []\n  "f":\n  - - 1\n    - 2\n"m":\n  "n": |-\n    x\n    y\n',
  ],
  [
    '[yamlencode(1), yamlencode("a"), yamlencode([" a\\nb", "a \\nb", "a\\n\\n"])]',
    ["1\n...\n", '"a"\n', '- |2-\n   a\n  b\n- "a \\nb"\n- |+\n  a\n\n'],
  ],
  ['yamlencode({k = join(" ", [for n in range(18) : "word"])})', `"k": "${"word ".repeat(15)}word\n  word word"\n`],
  ['[md5("a"), sha1("a")]', ["0cc175b9c0f1b6a831c399e269772661", "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8"]],
  ['[substr(sha256("a"), 0, 16), substr(sha512("a"), 0, 16)]', ["ca978112ca1bbdca", "1f40fc92da241694"]],
  ['[uuidv5("dns", "a"), strlen(uuidv4()), strlen(bcrypt("a", 4))]', ["4f3f2898-69e3-5a0d-820a-c4e87987dbce", 36, 60]],
  ['timeadd("2020-12-31T23:00:00+02:00", "1h30m")', "2021-01-01T00:30:00+02:00"],
  [
    `formatdate("EEEE EEE D MMM MMMM YY hh HH:mm:ss AA Z ZZZ ZZZZ 'o''clock'", "2020-01-01T00:04:05Z")`,
    "Wednesday Wed 1 Jan January 20 00 12:04:05 AM Z UTC +0000 o'clock",
  ],
  [
    '[cidrhost("10.0.0.9/24", -1), cidrnetmask("10.0.0.0/12"), cidrsubnet("fd00:1::/56", 8, 162)]',
    ["10.0.0.255", "255.240.0.0", "fd00:1:0:a2::/64"],
  ],
  ['cidrsubnets("10.0.0.0/16", 4, 8, 4)', ["10.0.0.0/20", "10.0.16.0/24", "10.0.32.0/20"]],
  ['[basename("a/b/"), basename(""), dirname("a"), dirname("/a"), dirname("a/../b/c")]', ["b", ".", ".", "/", "b"]],
];

/** A job whose first task's `config.value` is a list of one item: the expression's value. */
export function jobWith(expression: string, preamble = ""): string {
  return `${preamble}\njob "j" {\n task "t" {\n config {\n value = [${expression}]\n}\n}\n}\n`;
}

export function valueIn(job) {
  return job.TaskGroups[0].Tasks[0].Config.value[0];
}
