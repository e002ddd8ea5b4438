import type { VNode } from "preact";
import { toBase64 } from "../../model/base64.ts";
import type { JobReply } from "../../model/replies/job.ts";
import { jobRoute, post, request, withQuery } from "../data/client.ts";
import { need, useLack } from "../data/rights.tsx";
import { Link } from "../navigation/link.tsx";
import { navigate } from "../navigation/location.ts";
import { type JobName, jobLabel, pages } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { specificationOf, submissionOf, unlessOvertaken } from "./specification.ts";

interface JobProps {
  name: JobName;
  job: JobReply;
}

function Dispatch({ name, rules }: { name: JobName; rules: NonNullable<JobReply["ParameterizedJob"]> }): VNode {
  const required = rules.MetaRequired ?? [];
  const keys = [...required, ...(rules.MetaOptional ?? [])];
  const run = async (fields: FormData): Promise<string> => {
    const given = keys.map((key) => [key, fields.get(`meta:${key}`)]).filter(([, value]) => value !== "");
    const payload = String(fields.get("payload") ?? "");
    const body = {
      Meta: Object.fromEntries(given),
      Payload: payload === "" ? null : toBase64(new TextEncoder().encode(payload)),
    };
    const { DispatchedJobID } = await post(jobRoute("/v1/job/:id/dispatch", name), body);
    navigate(pages.job({ ...name, JobID: DispatchedJobID }));
    return "Dispatched";
  };
  return (
    <Action
      title={`Dispatch ${name.JobID}`}
      verb="Dispatch"
      needs={[need.inNamespace(name.Namespace, "dispatch-job")]}
      prominent
      run={run}
    >
      {keys.map((key) => (
        <label key={key} class="field">
          {required.includes(key) ? key : `${key} (optional)`}
          <input name={`meta:${key}`} required={required.includes(key)} />
        </label>
      ))}
      {rules.Payload !== "forbidden" && (
        <label class="field">
          {rules.Payload === "required" ? "Payload" : "Payload (optional)"}
          <textarea name="payload" rows={4} required={rules.Payload === "required"} />
        </label>
      )}
    </Action>
  );
}

function LaunchNow({ name }: { name: JobName }): VNode {
  const run = async (): Promise<string> => {
    await post(jobRoute("/v1/job/:id/periodic/force", name));
    return "Launched";
  };
  return (
    <Action
      title={`Launch ${name.JobID} now?`}
      verb="Launch now"
      needs={[need.inNamespace(name.Namespace, "force-periodic-job")]}
      run={run}
    >
      <p>This is in addition to its schedule.</p>
    </Action>
  );
}

function effectOfStop(job: JobReply): string {
  if (job.Stop) return "The job and its versions are forgotten. This cannot be undone.";
  const effect = launchesBy(job)
    ? "It launches no more, and what it has launched runs on."
    : "All its allocations stop.";
  return job.ParentID ? effect : `${effect} The job is kept, and can be started again.`;
}

function Stop({ name, job }: JobProps): VNode {
  const run = async (): Promise<string> => {
    await request(jobRoute("/v1/job/:id", name, { purge: job.Stop }), { method: "DELETE" });
    if (job.Stop) navigate(pages.jobs());
    return `${job.Stop ? "Purged" : "Stopped"} ${name.JobID}`;
  };
  const verb = job.Stop ? "Purge" : "Stop";
  // Keyed, so that an open question about stopping never turns into one about purging.
  return (
    <Action
      key={verb}
      title={`${verb} ${name.JobID}?`}
      verb={verb}
      needs={[need.inNamespace(name.Namespace, job.Stop ? "purge-job" : "deregister-job")]}
      tone="danger"
      run={run}
    >
      <p>{effectOfStop(job)}</p>
    </Action>
  );
}

function Start({ name, job }: JobProps): VNode {
  const run = async (): Promise<string> => {
    const Job = { ...specificationOf(job), Stop: false };
    const Submission = await submissionOf(name, job.Version);
    const body = { Job, Submission, EnforceIndex: true, JobModifyIndex: job.JobModifyIndex };
    await unlessOvertaken(post(withQuery("/v1/jobs", { namespace: name.Namespace }), body));
    return `Started ${name.JobID}`;
  };
  return (
    <Action
      title={`Start ${name.JobID}?`}
      verb="Start"
      needs={[need.inNamespace(name.Namespace, "register-job")]}
      prominent
      run={run}
    >
      <p>
        {launchesBy(job) ? "It launches jobs again." : "It runs again as it was when it stopped, with the same counts."}
      </p>
    </Action>
  );
}

/** A parameterized job's schedule is for the jobs that it dispatches. */
export function launchesBy({ ParameterizedJob, Dispatched, Periodic }: JobReply): "dispatch" | "schedule" | null {
  if (ParameterizedJob && !Dispatched) return "dispatch";
  return Periodic ? "schedule" : null;
}

export function JobActions({ name, job }: JobProps): VNode {
  const mayEdit = useLack([need.inNamespace(name.Namespace, "register-job")]) === "";
  return (
    <>
      {job.Stop && !job.ParentID && <Start name={name} job={job} />}
      {!job.Stop && job.ParameterizedJob && !job.Dispatched && <Dispatch name={name} rules={job.ParameterizedJob} />}
      {!job.Stop && launchesBy(job) === "schedule" && <LaunchNow name={name} />}
      {!launchesBy(job) && (
        <Link class="button" href={pages.map({ job: jobLabel(name) })}>
          Show on the map
        </Link>
      )}
      {!job.ParentID && (
        <Link class="button" href={pages.run({ job: jobLabel(name) })}>
          {mayEdit ? "Edit" : "View its file"}
        </Link>
      )}
      <Stop name={name} job={job} />
    </>
  );
}
