import { expect } from "vitest";

// The API's tests run in strict mode, and only so.
if (/\/test\/api\//.test(expect.getState().testPath ?? "")) process.env.DROVER_STRICT_D1_MS ||= "0";
