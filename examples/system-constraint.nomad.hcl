# A system job speaks only of the nodes that its constraints match. With `drover dev` running:
#
#   drover job run system-constraint.nomad.hcl                  # on alpha and charlie, whose disk is "ssd"
#   drover job plan system-constraint.nomad.hcl                 # nothing to do, and no error about bravo
#   drover job run --var disk=tape system-constraint.nomad.hcl  # exits 2, names the constraint, stops nothing
#   drover job allocs disk-monitor

variable "disk" {
  type    = string
  default = "ssd"
}

job "disk-monitor" {
  type      = "system"
  node_pool = "all"

  constraint {
    attribute = "${meta.disk}"
    value     = var.disk
  }

  update {
    min_healthy_time = "1s"
  }

  group "monitor" {
    task "watch" {
      driver      = "raw_exec"
      kill_signal = "SIGTERM"

      config {
        command = "/bin/sh"
        args    = ["-c", "while df .; do sleep 60; done"]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
