/** An agent puts it on what comes from a task's socket. It only ever makes the server ask for more. */
export const TASK_API_HEADER = "X-Drover-Task-Api";
