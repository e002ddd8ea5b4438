# A system job updates cleanly around an ineligible node, which catches up later. With `drover dev` running:
#
#   drover job run system-ineligible.nomad.hcl
#   drover node eligibility --disable bravo
#   drover job run --var release=2 system-ineligible.nomad.hcl  # alpha and charlie update; bravo keeps release 1
#   drover audit --job log-shipper                              # exits 2: bravo's allocation is outdated
#   drover node eligibility --enable bravo                      # now it catches up
#   drover job allocs log-shipper

variable "release" {
  type    = string
  default = "1"
}

job "log-shipper" {
  type      = "system"
  node_pool = "all"

  update {
    min_healthy_time = "1s"
  }

  group "shipper" {
    task "ship" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"release $RELEASE\"; exec sleep 86400"]
      }

      env {
        RELEASE = var.release
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
