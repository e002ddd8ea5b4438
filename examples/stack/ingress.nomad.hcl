# Traefik, with certificates from Let's Encrypt. It routes to every service that has the tag traefik.enable=true.
# docs/networking.md says how to run it.

variable "acme_email" {
  type = string
}

variable "acme_server" {
  type    = string
  default = "https://acme-v02.api.letsencrypt.org/directory"
}

job "ingress" {
  # Only an agent with --consul-api has this attribute.
  constraint {
    attribute = "${attr.drover.consul_api}"
    operator  = "is_set"
  }

  group "traefik" {
    network {
      port "http" { static = 80 }
      port "https" { static = 443 }
    }

    # The account's key and the certificates. Without them, each start would count against the authority's limits.
    volume "certificates" {
      type        = "host"
      source      = "certificates"
      access_mode = "single-node-single-writer"
      sticky      = true
    }

    service {
      name = "ingress"
      port = "https"

      check {
        type     = "http"
        port     = "http"
        path     = "/ping"
        interval = "10s"
        timeout  = "2s"
      }
    }

    task "traefik" {
      driver       = "docker"
      kill_signal  = "SIGTERM"
      kill_timeout = "15s"

      config {
        image = "traefik:v3.7"
        # The catalogue is on the node's loopback.
        network_mode = "host"
        args = [
          "--global.checkNewVersion=false",
          "--entryPoints.http.address=:${NOMAD_PORT_http}",
          "--entryPoints.http.http.redirections.entryPoint.to=https",
          "--entryPoints.http.http.redirections.entryPoint.priority=1",
          "--entryPoints.https.address=:${NOMAD_PORT_https}",
          "--entryPoints.https.asDefault=true",
          "--entryPoints.https.http.tls.certResolver=acme",
          "--ping.entryPoint=http",
          "--certificatesResolvers.acme.acme.email=${var.acme_email}",
          "--certificatesResolvers.acme.acme.caServer=${var.acme_server}",
          "--certificatesResolvers.acme.acme.storage=/certificates/acme.json",
          "--certificatesResolvers.acme.acme.httpChallenge.entryPoint=http",
          "--providers.consulCatalog.endpoint.address=${attr.drover.consul_api}",
          "--providers.consulCatalog.exposedByDefault=false",
          "--providers.consulCatalog.watch=true",
        ]
      }

      volume_mount {
        volume      = "certificates"
        destination = "/certificates"
      }

      resources {
        cpu    = 200
        memory = 256
      }
    }
  }
}
