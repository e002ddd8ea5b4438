import { expect, test } from "vitest";
import { bind, mapClaims, selectorFault, subjectOf } from "../../src/model/acl/bindings.ts";

const MAPPINGS = {
  ClaimMappings: { team: "team", "/job/run": "run", "https://example.com/admin": "admin" },
  ListClaimMappings: { groups: "groups" },
};
const placeholder = (name: string) => `\${${name}}`;

function rolesOf(claims: Record<string, unknown>, selector: string, bindName = "granted") {
  return bind([{ selector, bindType: "role", bindName }], mapClaims(claims, MAPPINGS), MAPPINGS).roles;
}

test("claims are found by name or pointer, and become text", () => {
  const claims = { team: null, job: { run: 7 }, "https://example.com/admin": true, groups: "alone" };
  expect(mapClaims(claims, MAPPINGS)).toEqual({
    value: { team: "", run: "7", admin: "true" },
    list: { groups: ["alone"] },
  });
  expect(() => mapClaims({ team: ["a"] }, MAPPINGS)).toThrow(/"team", which holds a list/);
});

test.each([
  ["", true],
  ["ops in list.groups", true],
  ["op in list.groups", false],
  ['value.team == web and "guests" not in list.groups', true],
  ['value.team matches "^db"', false],
  ["value.admin == true", false],
  ["guests not in list.grups", false],
  ["value.taem != db", false],
])("the selector %j matches: %s", (selector, matches) => {
  expect(rolesOf({ team: "web", groups: ["ops"] }, selector)).toEqual(matches ? ["granted"] : []);
});

test.each([
  ['value.team != ""', false],
  ["value.team is not empty", false],
  ['value.team == ""', true],
  ["list.groups is empty", true],
])("with no claims, %j matches: %s", (selector, matches) => {
  expect(rolesOf({}, selector)).toEqual(matches ? ["granted"] : []);
});

test.each([
  ["list.groups != guests", "is a list"],
  ['value.team == web and not (list.groups matches "^guest")', "is a list"],
  ["value.team.name != db", "is neither"],
  ["team in value", "is neither"],
  ["value.team is not nil", "is text"],
  ["all value.team as team { team == web }", "is text"],
  ["all list.groups as group { group.name != guests }", "is neither"],
])("%j, which would match everyone, is refused", (selector, cause) => {
  expect(selectorFault(selector)).toContain(cause);
});

test("a loop may test each of a list's items", () => {
  const selector = 'any list.groups as group { group matches "^op" and value.team != db }';
  expect([selectorFault(selector), rolesOf({ groups: ["ops"] }, selector)]).toEqual([null, ["granted"]]);
});

test("a name takes a claim in lower case and as plain text, and an absent claim binds nothing", () => {
  const bindName = `team${placeholder("value.team")}`;
  expect(rolesOf({ team: "-Web" }, "", bindName)).toEqual(["team-web"]);
  expect(rolesOf({ team: "\u212a8s" }, "", bindName)).not.toEqual(["teamk8s"]);
  expect(rolesOf({ team: placeholder("value.run"), job: { run: "x" } }, "", bindName)).not.toEqual(["teamx"]);
  for (const claims of [{}, { team: "" }]) expect(rolesOf(claims, "", bindName)).toEqual([]);
});

test("an address names the subject only once the provider has checked it", () => {
  const claims = { sub: "17\n", email: "ops@example.com" };
  expect([subjectOf(claims), subjectOf({ ...claims, email_verified: true })]).toEqual(["17 ", "ops@example.com"]);
});
