# Step 1 of the pipeline in docs/batch.md: fetches the price list.

job "extract" {
  type = "batch"

  task "fetch" {
    driver = "raw_exec"

    config {
      command = "/bin/sh"
      args    = ["-c", "mkdir -p \"$OUT/orders\" && printf 'apple 2\\npear 3\\nplum 4\\n' > \"$OUT/prices\""]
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
