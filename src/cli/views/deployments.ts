import type { DeploymentReply } from "../../model/replies/deployment.ts";
import type { ClientOptions } from "../client/client-command.ts";
import { print } from "../terminal/print.ts";
import { printFields, printTable } from "../terminal/table.ts";
import { styled } from "../terminal/text.ts";
import { shortId, statusText } from "../terminal/wording.ts";

export function printDeployments(deployments: DeploymentReply[], options: ClientOptions): void {
  printTable(
    deployments.toSorted((a, b) => b.CreateIndex - a.CreateIndex),
    {
      ID: (deployment) => shortId(deployment.ID, options),
      Namespace: (deployment) => (options.namespace === "*" ? deployment.Namespace : ""),
      Job: (deployment) => deployment.JobID,
      Version: (deployment) => deployment.JobVersion,
      Status: (deployment) => statusText(deployment.Status),
      Description: (deployment) => deployment.StatusDescription,
    },
    "No deployments.",
  );
}

export function printDeployment(deployment: DeploymentReply, options: ClientOptions): void {
  printFields({
    ID: shortId(deployment.ID, options),
    Job: `${deployment.JobID}, version ${deployment.JobVersion}`,
    Status: statusText(deployment.Status),
    Description: deployment.StatusDescription,
  });
  print();
  printTable(Object.entries(deployment.TaskGroups), {
    Group: ([name]) => name,
    Desired: ([, group]) => group.DesiredTotal,
    Placed: ([, group]) => group.PlacedAllocs,
    Healthy: ([, group]) => group.HealthyAllocs,
    Unhealthy: ([, group]) => (group.UnhealthyAllocs > 0 ? styled("red", group.UnhealthyAllocs) : 0),
    Canaries: ([, { DesiredCanaries, Promoted }]) => {
      return DesiredCanaries > 0 ? `${DesiredCanaries}, ${Promoted ? "promoted" : "not promoted"}` : "";
    },
  });
}
