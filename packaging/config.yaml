# /etc/tender/config.yaml. Every key is described in docs/config.md.

# The public keys that bundles must be signed with. `tender keygen` makes a pair.
keys: [/etc/tender/cosign.pub]

bundles:
  - name: pos
    url: oci://registry.example.com/apps/pos:stable
    # interval: 5m        # between polls
    # path: .             # the folder within the bundle
    # namespace: default  # for objects that name none

# A private registry. Docker's config and credential helpers work too.
# registries:
#   registry.example.com:
#     username: shop-0421
#     passwordFile: /etc/tender/registry-password
#     caFile: /etc/tender/registry-ca.pem
