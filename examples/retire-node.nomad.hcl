# An ineligible node keeps its work, takes none, and empties as jobs are redeployed. With `drover dev` running:
#
#   drover job run retire-node.nomad.hcl                          # one on alpha, one on bravo
#   drover node eligibility --disable --reason "old image" alpha
#   drover job allocs shop                                        # nothing has moved
#   drover job run --var release=2 retire-node.nomad.hcl          # both are now on bravo
#   drover node status alpha
#   drover node eligibility --enable alpha

variable "release" {
  type    = string
  default = "1"
}

job "shop" {
  update {
    min_healthy_time = "1s"
  }

  group "web" {
    count = 2

    spread {
      attribute = "${node.unique.name}"
      weight    = 100
    }

    task "serve" {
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
