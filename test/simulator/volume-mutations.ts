const VOLUME_ROOM = "src/scheduler/capacity/volume-room.ts";

export const VOLUME_SABOTAGES = [
  {
    name: "a single writer is placed beside a writer that shares",
    breaks: "capacity",
    scenario: "volumes",
    file: VOLUME_ROOM,
    from: ": [WRITER + name];",
    to: ": [];",
  },
  {
    name: "a writer does not wait for another job's single writer to exit",
    breaks: "rule 7",
    scenario: "volumes",
    file: "src/scheduler/capacity/room.ts",
    from: "stopping.has(rivalOf(claim))",
    to: "!/^(writer|volume)/.test(claim) && stopping.has(claim)",
  },
  {
    name: "a slot leaves the sticky volume that it has claimed",
    breaks: "volumes",
    scenario: "volumes",
    file: "src/scheduler/allocate/volume-fit.ts",
    from: "isHere ? undefined :",
    to: "true ? undefined :",
  },
  {
    name: "a volume is deleted under a task that is stopping",
    breaks: "volumes",
    scenario: "volumes",
    file: "src/region/core/volumes.ts",
    from: "!hasExited(alloc) &&",
    to: '!hasExited(alloc) && alloc.desired === "run" &&',
  },
] as const;
