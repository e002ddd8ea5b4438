# A service that scales itself. Each allocation hashes as much as a variable says, every second.
#
#   drover var put nomad/jobs/hasher load=100M
#   drover job run autoscale.nomad.hcl
#   drover job status hasher                           # four allocations, within a minute or two
#   drover var put --force nomad/jobs/hasher load=0    # and back to one

job "hasher" {
  update {
    min_healthy_time = "1s"
  }

  # There is no count, so running this file again leaves the count as it is.
  group "workers" {
    scaling {
      min = 1
      max = 4

      policy {
        cooldown = "30s"

        check "cpu" {
          source = "nomad-apm"
          query  = "avg_cpu-allocated"

          strategy "target-value" {
            target = 70
          }
        }
      }
    }

    task "hash" {
      driver      = "raw_exec"
      kill_signal = "SIGTERM"

      config {
        command = "/bin/sh"
        args    = ["-c", "while sleep 1; do head -c $(cat local/load) /dev/zero | sha256sum >/dev/null; done"]
      }

      template {
        data        = "{{ with nomadVar \"nomad/jobs/hasher\" }}{{ .load }}{{ end }}"
        destination = "local/load"
        change_mode = "noop"
      }

      resources {
        cpu    = 100
        memory = 16
      }
    }
  }
}
