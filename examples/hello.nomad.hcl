# The job that `drover dev` starts: two instances that each print a line every few seconds.
#
#   drover alloc logs --job hello
#   drover job plan --var pool=edge hello.nomad.hcl    # two moves, each with its reason
#   drover job scale hello 3

variable "pool" {
  type    = string
  default = "default"
}

job "hello" {
  node_pool = var.pool

  update {
    min_healthy_time = "1s"
  }

  group "greeter" {
    count = 2

    spread {
      attribute = "${node.unique.name}"
      weight    = 100
    }

    migrate {
      min_healthy_time = "1s"
    }

    task "greet" {
      driver      = "raw_exec"
      kill_signal = "SIGTERM"

      config {
        command = "/bin/sh"
        args    = ["-c", "while echo \"Hello from ${node.unique.name}\"; do sleep 3; done"]
      }

      resources {
        cpu    = 20
        memory = 16
      }
    }
  }
}
