# All that a scrape needs.
#
#   drover acl policy apply metrics metrics.policy.hcl
#   drover acl token create --name prometheus --policy metrics

namespace "*" {
  capabilities = ["read-job"]
}

node {
  policy = "read"
}

agent {
  policy = "read"
}
