# Sends every line that a task writes to a collector, as JSON over TCP, with its namespace, job, group, task, allocation
# and node. Vector, Logstash and Fluent Bit all take that. The nodes need rsyslog, and raw_exec.
#
#   drover job run --var collector=logs.example.com ship-logs.nomad.hcl

variable "collector" {
  type = string
}

variable "port" {
  type    = number
  default = 5170
}

job "ship-logs" {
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
        command = "/usr/sbin/rsyslogd"
        args    = ["-n", "-i", "NONE", "-f", "${NOMAD_TASK_DIR}/rsyslog.conf"]
      }

      template {
        destination = "local/rsyslog.conf"
        data        = <<-EOT
          global(workDirectory="{{ env "NOMAD_ALLOC_DIR" }}/data" maxMessageSize="64k" abortOnUncleanConfig="on")
          module(load="imfile" mode="polling" pollingInterval="1")

          # task-logs/NAMESPACE/JOB/GROUP/ALLOCATION/TASK.STREAM.N in the agent's data directory.
          input(type="imfile" tag="task" ruleset="ship" addMetadata="on" reopenOnTruncate="on"
                file="{{ env "NOMAD_ALLOC_DIR" | regexReplaceAll "(/[^/]+){3}$" "" }}/task-logs/*/*/*/*/*.std*.*")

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
            set $.job = replace(replace(field($.path, 47, 2), "%2F", "/"), "%25", "%");
            set $.group = field($.path, 47, 3);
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
