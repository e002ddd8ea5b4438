# A failed scrape ends every series at once. So each rule reads the last value that was seen, and a restart of the
# server neither resolves an alert nor starts its `for` again.
#
# Prometheus renames the label `job` to `exported_job`, unless the scrape has `honor_labels`. The rules work either way.
groups:
  - name: drover
    rules:
      - alert: DroverUnreachable
        expr: up{job=~"drover.*"} == 0
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The control plane at {{ $labels.instance }} cannot be scraped.
          description: Tasks keep running, but nothing is placed or replaced. Its token may have expired.

      # `system gc` takes a node that is down off the list. That is no recovery, so this goes on for an hour.
      - alert: DroverNodeDown
        expr: last_over_time(drover_node_up[1h]) == 0
        labels:
          severity: warning
        annotations:
          summary: Node {{ $labels.host }} is down.
          description: See "drover history --node {{ $labels.node_id }}".

      - alert: DroverHold
        expr: last_over_time(drover_nodes_held[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} nodes fell silent together, and their work is not being replaced."
          description: If they are really gone, run "drover node hold end".

      - alert: DroverPeriodicJobFailed
        expr: last_over_time(drover_job_last_outcome{type="periodic", outcome=~"failed|timed-out"}[10m]) == 1
        labels:
          severity: warning
        annotations:
          summary: The last launch of {{ or $labels.exported_job $labels.job }} ended as {{ $labels.outcome }}.
          description: See "drover history --namespace {{ $labels.namespace }} --job {{ or $labels.exported_job $labels.job }}".

      # It also finds a launch that hangs, or never gets a place. Allow more than your longest job takes.
      - alert: DroverPeriodicJobOverdue
        expr: time() - last_over_time(drover_job_success_due_timestamp_seconds[10m]) > 2 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.exported_job $labels.job }} was due {{ $value | humanizeDuration }} ago, and has not succeeded since."

      # The second half finds a service that a later scrape lacked, as it was purged or collected, for an hour.
      - alert: DroverServiceStopped
        expr: |
          last_over_time(drover_job_stopped{type=~"service|system"}[1h]) == 1
          or
          max_over_time(timestamp(drover_job_stopped{type=~"service|system"})[1h:])
          < on (instance, region) group_left max by (instance, region) (max_over_time(timestamp(drover_queue_jobs)[1h:]))
        labels:
          severity: info
        annotations:
          summary: "{{ or $labels.exported_job $labels.job }} has been stopped."
          description: See "drover history --namespace {{ $labels.namespace }} --job {{ or $labels.exported_job $labels.job }}" for who did it.

      - alert: DroverServiceShort
        expr: last_over_time(drover_job_missing_allocations[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Group {{ $labels.task_group }} of {{ or $labels.exported_job $labels.job }} is short of {{ $value }} allocations.
          description: See "drover job status --namespace {{ $labels.namespace }} {{ or $labels.exported_job $labels.job }}".

      # A long queue that moves is not stuck: then the job that has waited longest keeps changing, or, if its jobs were
      # dispatched together, the queue gets shorter.
      - alert: DroverQueueStuck
        expr: |
          time() - last_over_time(drover_queue_oldest_timestamp_seconds[10m]) > 30 * 60
          and changes(drover_queue_oldest_timestamp_seconds[30m]) == 0
          and min_over_time(drover_queue_jobs[30m]) > 0
          unless min_over_time(drover_queue_jobs[15m]) < min_over_time(drover_queue_jobs[15m] offset 15m)
        labels:
          severity: warning
        annotations:
          summary: A job in namespace {{ $labels.namespace }} has waited {{ $value | humanizeDuration }} for a place.
          description: '"drover queue" says what it waits for.'

      - alert: DroverKeptDisks
        expr: last_over_time(drover_kept_disks[10m]) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: Namespace {{ $labels.namespace }} has {{ $value }} sticky disks that no allocation has taken.
          description: They are deleted after 7 days. See "drover disk list".

      - alert: DroverMemoryBudget
        expr: |
          sum without (use) (last_over_time(drover_memory_bytes{use!="usage"}[10m]))
          / last_over_time(drover_memory_budget_bytes[10m]) > 0.8
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Region {{ $labels.region }} uses {{ $value | humanizePercentage }} of its memory budget.
          description: At 90% it refuses new work.
