import { expect, test } from "vitest";
import { capabilitiesOf, isDriverName } from "../../../src/model/job/drivers/capabilities.ts";

test.each(["qemu", "Docker", "", "constructor", "__proto__", undefined])(
  "the unknown driver %j is not trusted to isolate a task, and its token's file stays private",
  (name) => {
    expect(isDriverName(name ?? "")).toBe(false);
    expect(capabilitiesOf(name)).toMatchObject({ isolatesTasks: false, usesNodeAccounts: true });
  },
);
