const CAPACITY = "src/scheduler/capacity";

export const DEVICE_SABOTAGES = [
  {
    name: "an allocation's devices are not claimed",
    breaks: "capacity",
    scenario: "devices",
    file: `${CAPACITY}/claims.ts`,
    from: "if (devices) claims.push(",
    to: "if (false) claims.push(",
  },
  {
    name: "a core that is held is given out again",
    breaks: "capacity",
    scenario: "devices",
    file: `${CAPACITY}/claims.ts`,
    from: "!committed.has(coreClaim(core))",
    to: "true",
  },
  {
    name: "an unhealthy device is given out",
    breaks: "capacity",
    scenario: "devices",
    file: `${CAPACITY}/device-choice.ts`,
    from: "!fault && ",
    to: "",
  },
  {
    name: "a new allocation does not wait for the device that a stopping one holds",
    breaks: "rule 7",
    firstSeed: 16,
    scenario: "devices",
    file: "src/scheduler/allocate/allocator.ts",
    from: "{ index, ports, cores, devices }",
    to: "{ index, ports, cores }",
  },
] as const;
