# Run with "promtool test rules alerts.test.yml". Each value is one minute, and "stale" is a failed scrape.
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: the control plane is unreachable, but not for a restart
    interval: 1m
    input_series:
      - series: up{job="drover"}
        values: 1 0 0 1 1 0x10
      - series: up{job="other"}
        values: 0x15
    promql_expr_test:
      - &quiet
        eval_time: 2m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples: []
      - <<: *quiet
        eval_time: 9m
        exp_samples: [{ labels: '{alertname="DroverUnreachable"}', value: 1 }]

  - name: a node that is down stays so when it is collected, and one that returns does not
    interval: 1m
    input_series:
      - series: drover_node_up{host="dead", node_id="1"}
        values: 1 1 1 0 stale
      - series: drover_node_up{host="back", node_id="2"}
        values: 1 1 1 0 1x70
    promql_expr_test:
      - *quiet
      - <<: *quiet
        eval_time: 70m
    alert_rule_test:
      - eval_time: 30m
        alertname: DroverNodeDown
        exp_alerts:
          - exp_labels: { severity: warning, host: dead, node_id: "1" }
            exp_annotations:
              summary: Node dead is down.
              description: See "drover history --node 1".

  - name: a hold
    interval: 1m
    input_series:
      - series: drover_nodes_held
        values: 0 0 0 5 5 0
    promql_expr_test:
      - *quiet
      - <<: *quiet
        eval_time: 4m
        exp_samples: [{ labels: '{alertname="DroverHold"}', value: 1 }]
      - <<: *quiet
        eval_time: 5m

  - name: a periodic job has failed, until it next succeeds
    interval: 1m
    input_series:
      - series: drover_job_last_outcome{job="drover", exported_job="backup", namespace="data", type="periodic", outcome="failed"}
        values: 0 0 0 1 stale 1 0
      - series: drover_job_last_outcome{job="drover", exported_job="once", type="batch", outcome="failed"}
        values: 1x6
    promql_expr_test:
      - *quiet
      - <<: *quiet
        eval_time: 6m
    alert_rule_test:
      - eval_time: 4m
        alertname: DroverPeriodicJobFailed
        exp_alerts:
          - exp_labels:
              { severity: warning, job: drover, exported_job: backup, namespace: data, type: periodic, outcome: failed }
            exp_annotations:
              summary: The last launch of backup ended as failed.
              description: See "drover history --namespace data --job backup".

  - name: a periodic job has not succeeded, here with honor_labels
    interval: 1m
    input_series:
      - series: drover_job_success_due_timestamp_seconds{job="hangs"}
        values: 600x140
      - series: drover_job_success_due_timestamp_seconds{job="works"}
        values: 600+60x140
    promql_expr_test:
      - <<: *quiet
        eval_time: 125m
    alert_rule_test:
      - eval_time: 135m
        alertname: DroverPeriodicJobOverdue
        exp_alerts:
          - exp_labels: { severity: warning, job: hangs }
            exp_annotations:
              summary: hangs was due 2h 5m 0s ago, and has not succeeded since.

  - name: a service is stopped or purged, and a failed scrape stops none
    interval: 1m
    input_series:
      - series: drover_queue_jobs{region="global"}
        values: 0 0 stale 0x4 stale 0x4
      - series: drover_job_stopped{region="global", job="runs", type="service"}
        values: 0 0 stale 0x4 stale 0x4
      - series: drover_job_stopped{region="global", job="stopped", type="service"}
        values: 0 0 stale 0 1 stale
      - series: drover_job_stopped{region="global", job="purged", type="service"}
        values: 0 0 stale 0 0 stale
      - series: drover_job_stopped{region="global", job="run-again", type="service"}
        values: 0 0 stale 0 1 0x2 stale 0x4
      - series: drover_job_stopped{region="global", job="chore", type="batch"}
        values: 0 0 stale 1 1 stale
    promql_expr_test:
      - *quiet
      - eval_time: 8m
        expr: count by (job) (ALERTS{alertname="DroverServiceStopped", alertstate="firing"})
        exp_samples:
          - { labels: '{job="stopped"}', value: 1 }
          - { labels: '{job="purged"}', value: 1 }

  - name: a service is short, and a restart of the server does not start the wait again
    interval: 1m
    input_series:
      - series: drover_job_missing_allocations{job="web"}
        values: 0 2x5 stale _ 2x10
      - series: drover_job_missing_allocations{job="deploying"}
        values: 0 1x4 0x15
    promql_expr_test:
      - <<: *quiet
        eval_time: 10m
      - <<: *quiet
        eval_time: 11m
        exp_samples: [{ labels: '{alertname="DroverServiceShort"}', value: 1 }]

  - name: a queue is stuck, and one that moves or has emptied is not
    interval: 1m
    input_series:
      - series: drover_queue_oldest_timestamp_seconds{namespace="stuck"}
        values: 0x90
      - series: drover_queue_jobs{namespace="stuck"}
        values: 1x90
      - series: drover_queue_oldest_timestamp_seconds{namespace="moving"}
        values: 0+1x90
      - series: drover_queue_jobs{namespace="moving"}
        values: 900-1x90
      - series: drover_queue_oldest_timestamp_seconds{namespace="dispatched-together"}
        values: 0x90
      - series: drover_queue_jobs{namespace="dispatched-together"}
        values: 100-1x90
      - series: drover_queue_oldest_timestamp_seconds{namespace="only-just-queued"}
        values: _x34 0x10
      - series: drover_queue_jobs{namespace="only-just-queued"}
        values: 0x33 1x10
      - series: drover_queue_oldest_timestamp_seconds{namespace="emptied"}
        values: 0x28 stale
      - series: drover_queue_jobs{namespace="emptied"}
        values: 1x28 0x60
    promql_expr_test:
      - <<: *quiet
        eval_time: 29m
      - eval_time: 35m
        expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        exp_samples: [{ labels: '{alertname="DroverQueueStuck", namespace="stuck"}', value: 1 }]

  - name: kept disks, and a region that is nearly full
    interval: 1m
    input_series:
      - series: drover_kept_disks{namespace="default"}
        values: 1x70
      - series: drover_memory_bytes{use="jobs"}
        values: 50x70
      - series: drover_memory_bytes{use="nodes"}
        values: 20x30 40x40
      - series: drover_memory_budget_bytes
        values: 100x70
    promql_expr_test:
      - <<: *quiet
        eval_time: 40m
      - <<: *quiet
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="DroverKeptDisks"}', value: 1 }
          - { labels: '{alertname="DroverMemoryBudget"}', value: 1 }
