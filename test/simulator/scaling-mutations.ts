const AUTOSCALER = "src/region/autoscaler";
const OF_SCALING = { breaks: "autoscaling", scenario: "scaling" } as const;

export const SCALING_SABOTAGES = [
  {
    name: "a step is taken during a deployment",
    ...OF_SCALING,
    file: `${AUTOSCALER}/obstacles.ts`,
    from: "deployment && isUnderWay(deployment) ? DEPLOYING : null",
    to: "null",
  },
  {
    name: "a step does not wait for the cooldown",
    ...OF_SCALING,
    file: `${AUTOSCALER}/obstacles.ts`,
    from: "endMs > nowMs ? endMs : null",
    to: "null",
  },
  {
    name: "a step goes by the allocations that have figures",
    ...OF_SCALING,
    file: `${AUTOSCALER}/figures.ts`,
    from: "samples.length < running.length",
    to: "samples.length === 0",
  },
] as const;
