# Changing only the node pool moves a job, and its sticky disk goes along. With `drover dev` running:
#
#   drover job run change-pool.nomad.hcl
#   drover job plan --var pool=edge change-pool.nomad.hcl    # a move to charlie
#   drover job run --var pool=edge change-pool.nomad.hcl
#   drover alloc fs --job diary alloc/data/visits            # the first node's line is still there
#   drover job plan --var migrate=false change-pool.nomad.hcl    # moving back would leave the data behind

variable "pool" {
  type    = string
  default = "default"
}

variable "migrate" {
  type    = bool
  default = true
}

job "diary" {
  node_pool = var.pool

  update {
    min_healthy_time = "1s"
  }

  group "diary" {
    ephemeral_disk {
      sticky  = true
      migrate = var.migrate
    }

    task "write" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"ran on ${node.unique.name}\" >> \"$NOMAD_ALLOC_DIR/data/visits\"; exec sleep 86400"]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
