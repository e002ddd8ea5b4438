/** The JSON text of a job with its defaults filled in. A job version is stored as one D1 row. */
export const MAX_JOB_BYTES = 1_000_000;
/** A job's source and variables. They share that row, within D1's two megabytes. */
export const MAX_SUBMISSION_BYTES = 900_000;
/** How deeply lists and maps may nest in a submitted job. A driver's Config starts at level 6. */
export const MAX_JOB_DEPTH = 24;
/** How many values of any kind a submitted job may hold. It bounds the work done before the size is known. */
export const MAX_JOB_VALUES = 100_000;
/** How many of those values may be lists or maps. An empty block grows some fifty times as its defaults are filled in. */
export const MAX_JOB_COLLECTIONS = 20_000;
export const MAX_GROUPS_PER_JOB = 500;
export const MAX_TASKS_PER_GROUP = 100;
/** Also the limit on its checks: an allocation's report holds no more of either. */
export const MAX_SERVICES_PER_GROUP = 256;
/** The sum of the counts of a job's groups. */
export const MAX_COUNT_PER_JOB = 50_000;
/** The same for a job with `all_at_once`, whose allocations must all go into one commit. */
export const MAX_COUNT_AT_ONCE = 10_000;
/** The sum over a job's groups. Its deployment lists each canary. */
export const MAX_CANARIES_PER_JOB = 40_000;
/** An allocation lists each attempt of its slot. */
export const MAX_RESCHEDULE_ATTEMPTS = 5000;
/** An allocation lists each port, in at most `BYTES_PER_PORT` beside its label and its task's name. */
export const MAX_PORT_BYTES_PER_GROUP = 1_000_000;
export const BYTES_PER_PORT = 140;
/** As JSON. The job's record repeats them. */
export const MAX_DATACENTERS_BYTES = 65_536;
/** The job's own datacenters, constraints, affinities, spreads and spread targets, times the groups that inherit them. */
export const MAX_INHERITED_RULES = 250_000;
/** Job IDs, and the names of jobs, groups, tasks and services. */
export const MAX_NAME_BYTES = 200;
/** A regular expression, a version constraint or a cron expression. */
export const MAX_PATTERN_LENGTH = 1000;
/** The length of all of a job's regular expressions, with counted repetitions such as `{8}` written out. */
export const MAX_EXPANDED_REGEXP_LENGTH = 30_000;
export const MAX_CRONS_PER_JOB = 32;
export const MAX_AFTER_PER_JOB = 1000;
/** How many faults one refusal lists. */
export const MAX_REPORTED_ERRORS = 20;

/** The rows of one request that dispatches many children, and its body. */
export const MAX_DISPATCH_ROWS = 1000;
export const MAX_DISPATCH_BODY_BYTES = 4_000_000;
export const MAX_RETRIES_PER_REQUEST = 200;
export const MAX_SIDECARS_PER_GROUP = 16;
export const MAX_UPSTREAMS_PER_GROUP = 128;
