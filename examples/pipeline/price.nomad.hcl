# Step 2 of the pipeline in docs/batch.md: prices one order. It is dispatched once for each row of orders.csv.

job "price" {
  type = "batch"

  after {
    job = "extract"
  }

  parameterized {
    meta_required = ["order", "product", "quantity"]
    max_running   = 16
  }

  # A missing price will not turn up by itself, so one attempt is enough.
  reschedule {
    attempts = 0
  }

  task "look-up" {
    driver = "raw_exec"

    restart {
      attempts = 0
    }

    config {
      command = "/bin/sh"
      args = ["-c", <<-EOF
        while read -r product price; do
          if [ "$product" = "$NOMAD_META_product" ]; then
            echo $((price * NOMAD_META_quantity)) > "$OUT/orders/$NOMAD_META_order"
            exit
          fi
        done < "$OUT/prices"
        echo "order $NOMAD_META_order: no price for $NOMAD_META_product" >&2
        exit 3
      EOF
      ]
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
