export const SHELF_SABOTAGES = [
  {
    name: "a token is looked up in storage before its child is committed",
    breaks: "runs once",
    scenario: "fan-out",
    file: "src/region/core/shelf-reads.ts",
    from: "state.isTokenPending(token)",
    to: "false",
  },
  {
    name: "what a node did since a snapshot does not count for a child in a tail",
    breaks: "runs once",
    scenario: "fan-out",
    file: "src/region/core/shelf-reads.ts",
    from: "({ jobs: allocations })",
    to: "({ jobs: [] })",
  },
  {
    name: "a tail's last child is never read",
    breaks: "runs once",
    scenario: "fan-out",
    file: "src/region/core/tails.ts",
    from: "const low = tailsOf(state).filter(isLow);",
    to: "const low = tailsOf(state).filter((tail) => isLow(tail) && tail.count > 1);",
  },
  {
    name: "finished children stay in memory",
    breaks: "shelves",
    scenario: "fan-out",
    file: "src/region/core/core.ts",
    from: "shelveFinished(context, child)",
    to: "shelveFinished",
  },
] as const;
