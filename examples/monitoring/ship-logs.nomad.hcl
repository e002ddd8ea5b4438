# Sends every line that a task writes to a collector, as JSON over TCP, with its namespace, job, group, task, allocation
# and node. Vector, Logstash and Fluent Bit all take that. The nodes need rsyslog, and raw_exec.
#
#   drover namespace apply logging
#   drover job run --var collector=logs.example.com ship-logs.nomad.hcl

variable "collector" {
  type = string
}

variable "port" {
  type    = number
  default = 5170
}

job "ship-logs" {
  # Its folders hold the logs of every namespace, and whoever has read-fs in this one can read them.
  namespace = "logging"
  type      = "system"
  node_pool = "all"

  update {
    min_healthy_time = "1s"
  }

  group "shipper" {
    # How far each file has been read, and what the collector has yet to take. So an update sends nothing twice.
    ephemeral_disk {
      sticky = true
    }

    task "rsyslog" {
      driver      = "raw_exec"
      kill_signal = "SIGTERM"

      config {
        command = "/bin/sh"
        args    = ["-c", "sh local/gather.sh & exec /usr/sbin/rsyslogd -n -i NONE -f ${NOMAD_TASK_DIR}/rsyslog.conf"]
      }

      # A task can put a symbolic link among its logs, and rsyslog would follow that to any file of the node. So it reads
      # only hard links to plain files, which this keeps up to date.
      template {
        destination = "local/gather.sh"
        data        = <<-EOT
          new=$NOMAD_TASK_DIR/new
          logs=$NOMAD_TASK_DIR/logs
          mkdir -p -m 700 "$new" "$logs"
          # The agent's data directory has task-logs/NAMESPACE/JOB/GROUP/ALLOCATION/TASK.STREAM.N.
          cd "$NOMAD_ALLOC_DIR/../../../task-logs" || exit
          while sleep 1; do
            find -H ./*/*/*/* -maxdepth 1 -type f '(' -name '*.stdout.[0-9]*' -o -name '*.stderr.[0-9]*' ')' \
              -exec cp --link --no-dereference --parents -t "$new" {} +
            # One may have been replaced since it was found.
            find "$new" ! -type d ! -type f -delete
            cp --link --recursive --force "$new/." "$logs"
            find "$new" -mindepth 1 -delete
            find "$logs" -mindepth 1 '(' -type f -links 1 -o -type d -empty ')' -delete
          done
        EOT
      }

      template {
        destination = "local/rsyslog.conf"
        data        = <<-EOT
          global(workDirectory="{{ env "NOMAD_ALLOC_DIR" }}/data" maxMessageSize="64k" abortOnUncleanConfig="on")
          module(load="imfile" mode="polling" pollingInterval="1")

          input(type="imfile" tag="task" ruleset="ship" addMetadata="on" reopenOnTruncate="on"
                file="{{ env "NOMAD_TASK_DIR" }}/logs/*/*/*/*/*.std*.*")

          template(name="json" type="list" option.jsonf="on") {
            property(outname="time" name="timereported" dateFormat="rfc3339" format="jsonf")
            property(outname="node" name="$.node" format="jsonf")
            property(outname="namespace" name="$.namespace" format="jsonf")
            property(outname="job" name="$.job" format="jsonf")
            property(outname="group" name="$.group" format="jsonf")
            property(outname="alloc_id" name="$.alloc" format="jsonf")
            property(outname="task" name="$.task" format="jsonf")
            property(outname="stream" name="$.stream" format="jsonf")
            property(outname="message" name="msg" format="jsonf")
          }

          ruleset(name="ship") {
            set $.path = re_extract($!metadata!filename, '([^/]+/){4}[^/]+$', 0, 0, "");
            set $.node = getenv("NODE_NAME");
            set $.namespace = field($.path, 47, 1);
            set $.job = replace(replace(replace(field($.path, 47, 2), "%2F", "/"), "%2E", "."), "%25", "%");
            set $.group = replace(replace(replace(field($.path, 47, 3), "%2F", "/"), "%2E", "."), "%25", "%");
            set $.alloc = field($.path, 47, 4);
            set $.task = re_extract(field($.path, 47, 5), '^(.*)[.](stdout|stderr)[.][0-9]+$', 0, 1, "");
            set $.stream = re_extract(field($.path, 47, 5), '^(.*)[.](stdout|stderr)[.][0-9]+$', 0, 2, "");
            if $.stream != "" then {
              action(type="omfwd" target="${var.collector}" port="${var.port}" protocol="tcp" template="json"
                     action.resumeRetryCount="-1" action.resumeInterval="5" queue.type="LinkedList"
                     queue.filename="unsent" queue.maxDiskSpace="200m" queue.saveOnShutdown="on")
            }
          }
        EOT
      }

      env {
        NODE_NAME = "${node.unique.name}"
      }

      resources {
        cpu    = 50
        memory = 128
      }
    }
  }
}
