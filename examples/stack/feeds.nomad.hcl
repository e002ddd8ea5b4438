# Miniflux, a feed reader, behind the ingress, and its PostgreSQL database. They are one job so that both may read the
# variable nomad/jobs/feeds. docs/networking.md says how to run it.

variable "domain" {
  type = string
}

job "feeds" {
  group "app" {
    count = 2

    # Longer than Traefik takes to drop an instance, which is up to 2 s after it hears.
    shutdown_delay = "5s"

    update {
      auto_revert = true
    }

    # It exits while it cannot reach the database.
    restart {
      attempts = 10
      delay    = "5s"
      interval = "2m"
      mode     = "delay"
    }

    network {
      port "http" { to = 8080 }
    }

    service {
      name = "feeds"
      port = "http"
      tags = [
        "traefik.enable=true",
        "traefik.http.routers.feeds.rule=Host(`${var.domain}`)",
      ]

      check {
        type     = "http"
        path     = "/healthcheck"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "miniflux" {
      driver      = "docker"
      kill_signal = "SIGTERM"

      config {
        image = "miniflux/miniflux:2.2.13"
        ports = ["http"]
      }

      env {
        BASE_URL       = "https://${var.domain}"
        LISTEN_ADDR    = "0.0.0.0:8080"
        DATABASE_URL   = "postgres://feeds@feeds-db.service.consul:5432/feeds?sslmode=disable"
        RUN_MIGRATIONS = "1"
        CREATE_ADMIN   = "1"
        ADMIN_USERNAME = "admin"
      }

      template {
        destination = "secrets/passwords.env"
        env         = true
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/feeds" -}}
          PGPASSWORD={{ .db_password.Value | toJSON }}
          ADMIN_PASSWORD={{ .admin_password.Value | toJSON }}
          {{- end }}
        EOT
      }

      resources {
        cpu    = 200
        memory = 256
      }
    }
  }

  group "database" {
    # A name gives an address and no port, so the port is fixed.
    network {
      port "db" { static = 5432 }
    }

    volume "database" {
      type        = "host"
      source      = "database"
      access_mode = "single-node-single-writer"
      sticky      = true
    }

    service {
      name = "feeds-db"
      port = "db"

      check {
        type     = "script"
        task     = "postgres"
        command  = "pg_isready"
        args     = ["--host=127.0.0.1", "--username=feeds"]
        interval = "5s"
        timeout  = "4s"
      }
    }

    task "postgres" {
      driver       = "docker"
      kill_timeout = "30s"

      config {
        image = "postgres:17"
        ports = ["db"]
      }

      env {
        POSTGRES_USER = "feeds"
      }

      # It is used only to make a new database.
      template {
        destination = "secrets/password.env"
        env         = true
        change_mode = "noop"
        data        = <<-EOT
          {{ with nomadVar "nomad/jobs/feeds" }}POSTGRES_PASSWORD={{ .db_password.Value | toJSON }}{{ end }}
        EOT
      }

      volume_mount {
        volume      = "database"
        destination = "/var/lib/postgresql/data"
      }

      resources {
        cpu    = 500
        memory = 512
      }
    }
  }
}
