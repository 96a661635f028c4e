# packaging/dist runs this in a folder that holds the files, and sets the variables.
name: tender
arch: ${PACKAGE_ARCH}
version: ${PACKAGE_VERSION}
section: admin
maintainer: The tender project
homepage: https://github.com/tender-edge/tender
license: Apache-2.0
description: |-
  Signed bundles for edge Kubernetes clusters
  tender pulls signed bundles of manifests from an OCI registry, and keeps them
  applied to the cluster on this machine, with or without a network.
recommends: [ca-certificates]
rpm:
  buildhost: localhost
contents:
  - {src: tender, dst: /usr/bin/tender}
  # Before Debian 12, /lib is not yet /usr/lib on every machine.
  - {src: tender.service, dst: /lib/systemd/system/tender.service, packager: deb}
  - {src: tender.service, dst: /usr/lib/systemd/system/tender.service, packager: rpm}
  # Not config.yaml: no upgrade may stop to ask about an edited file, with nobody there.
  - {src: config.example.yaml, dst: /etc/tender/config.example.yaml}
  - {src: config.schema.json, dst: /usr/share/tender/config.schema.json}
  - {src: channel.schema.json, dst: /usr/share/tender/channel.schema.json}
  - {src: monitoring, dst: /usr/share/tender/monitoring/}
  - {src: man, dst: /usr/share/man/man1/}
  - {src: completion/tender.bash, dst: /usr/share/bash-completion/completions/tender}
  - {src: completion/tender.zsh, dst: /usr/share/zsh/vendor-completions/_tender, packager: deb}
  - {src: completion/tender.zsh, dst: /usr/share/zsh/site-functions/_tender, packager: rpm}
  - {src: completion/tender.fish, dst: /usr/share/fish/vendor_completions.d/tender.fish}
  # With a slash at the end of dst, nfpm would put the files of all sub-folders in one folder.
  - {src: docs, dst: /usr/share/doc/tender/docs}
  - {src: README.md, dst: /usr/share/doc/tender/README.md}
  - {src: LICENSE, dst: /usr/share/doc/tender/copyright}
  - {src: NOTICES, dst: /usr/share/doc/tender/NOTICES}
scripts:
  postinstall: ../scripts/postinstall.sh
  preremove: ../scripts/preremove.sh
  postremove: ../scripts/postremove.sh
