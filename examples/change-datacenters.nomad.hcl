# Changing the datacenters moves just the allocations whose node is no longer covered. With `drover dev` running:
#
#   drover job run change-datacenters.nomad.hcl                       # one on alpha in dc1, one on bravo in dc2
#   drover job run --var datacenter=dc1 change-datacenters.nomad.hcl  # bravo's moves; alpha's is not restarted
#   drover job run --var datacenter=dc9 change-datacenters.nomad.hcl  # exits 2: nothing fits, so nothing stops
#   drover job explain regional
#
# Start an agent with `--datacenter dc9 --driver raw_exec`, and both move there by themselves.

variable "datacenter" {
  type    = string
  default = "dc*"
}

job "regional" {
  datacenters = [var.datacenter]

  update {
    min_healthy_time = "1s"
  }

  group "server" {
    count = 2

    spread {
      attribute = "${node.datacenter}"
      weight    = 100
    }

    task "serve" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"serving $NOMAD_DC\"; exec sleep 86400"]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
