# Step 3 of the pipeline in docs/batch.md: adds up the orders, once every one of them has been priced.

job "report" {
  type = "batch"

  after {
    job = "price"
  }

  task "add-up" {
    driver = "raw_exec"

    config {
      command = "/bin/sh"
      args    = ["-c", "awk '{ total += $1 } END { print NR \" orders, worth \" total }' \"$OUT\"/orders/*"]
    }

    env {
      OUT = abspath("out")
    }

    resources {
      cpu    = 20
      memory = 16
    }
  }
}
