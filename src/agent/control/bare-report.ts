import type { AllocationReport } from "../../model/protocol/report.ts";

/** The report of an allocation that has no tasks to speak of. */
export function bareReport(id: string, sequence: number, status: AllocationReport["status"]): AllocationReport {
  return {
    id,
    sequence,
    status,
    description: "",
    tasks: {},
    checks: [],
    services: [],
    prepared: false,
    health: null,
    restartWanted: 0,
    diskReceived: false,
    upload: null,
  };
}
