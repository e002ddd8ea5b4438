import { outcomeCountsInWords, outcomeDetails } from "../../model/outcome-in-words.ts";
import type { GroupSummaryReply, JobReply, JobStub, JobSummary } from "../../model/replies/job.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { printFields, printTable } from "../terminal/table.ts";
import { styled, type Text } from "../terminal/text.ts";
import { ago, statusText } from "../terminal/wording.ts";

function jobStatus(job: JobReply | JobStub): Text {
  return job.Stop ? `${job.Status} (stopped)` : statusText(job.Status);
}

function outcomeCell({ Outcome, JobSummary }: JobStub): Text {
  return Outcome ? statusText(Outcome.Kind) : outcomeCountsInWords(JobSummary.ChildOutcomes);
}

/** "3 waiting, 1 running, 2 succeeded". */
export function childrenInWords({ Children, ChildOutcomes }: JobSummary): string {
  const underWay = [
    Children.Pending > 0 && `${Children.Pending} waiting`,
    Children.Running > 0 && `${Children.Running} running`,
  ];
  return [...underWay, outcomeCountsInWords(ChildOutcomes)].filter(Boolean).join(", ");
}

function jobKind(job: JobReply | JobStub): string {
  if (job.ParentID) return job.Type;
  if (job.Periodic) return `${job.Type}/periodic`;
  return job.ParameterizedJob ? `${job.Type}/parameterized` : job.Type;
}

function total(job: JobStub, state: keyof GroupSummaryReply): number {
  return Object.values(job.JobSummary.Summary ?? {}).reduce((sum, group) => sum + group[state], 0);
}

export function printJobs(jobs: JobStub[], options: ClientOptions, ifEmpty = "No jobs."): void {
  printTable(
    jobs,
    {
      ID: (job) => job.ID,
      Namespace: (job) => (options.namespace === "*" ? job.Namespace : ""),
      Type: jobKind,
      Pool: (job) => job.NodePool,
      Status: jobStatus,
      Outcome: outcomeCell,
      Exit: (job) => [...new Set(job.Outcome?.ExitCodes.map(({ Code }) => Code))].join(","),
      Running: (job) => total(job, "Running"),
      Queued: (job) => styled("yellow", total(job, "Queued") || ""),
      Submitted: (job) => ago(job.SubmitTime),
    },
    ifEmpty,
  );
}

export function printJob(job: JobReply, summary?: JobSummary): void {
  const { Outcome } = job;
  const schedule = job.Periodic && [job.Periodic.Spec, ...(job.Periodic.Specs ?? [])].filter(Boolean).join("; ");
  printFields({
    ID: job.ID,
    Namespace: job.Namespace,
    Type: jobKind(job),
    Status: jobStatus(job),
    After: job.After?.map(({ Job, Outcome }) => `${Job} (${Outcome})`).join(", ") ?? "",
    Waiting: job.After && job.Status === "pending" ? job.StatusDescription : "",
    Outcome: Outcome ? statusText(Outcome.Kind) : "",
    Details: Outcome ? outcomeDetails(Outcome) : "",
    Children: summary && childrenInWords(summary),
    Version: job.Version,
    Priority: job.Priority,
    "Node pool": job.NodePool,
    Datacenters: job.Datacenters.join(", "),
    Schedule: schedule ? `${schedule} (${job.Periodic?.TimeZone || "UTC"})` : "",
    Submitted: ago(job.SubmitTime),
  });
}

export function printJobSummary({ Summary }: JobSummary): void {
  printTable(Object.entries(Summary ?? {}), {
    Group: ([name]) => name,
    Queued: ([, group]) => (group.Queued > 0 ? styled("yellow", group.Queued) : 0),
    Starting: ([, group]) => group.Starting,
    Running: ([, group]) => group.Running,
    Failed: ([, group]) => (group.Failed > 0 ? styled("red", group.Failed) : 0),
    Complete: ([, group]) => group.Complete,
    Lost: ([, group]) => group.Lost,
    Unknown: ([, group]) => group.Unknown || "",
  });
}
