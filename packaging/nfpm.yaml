# scripts/dist runs nfpm in the folder of one platform's files.
name: cordon
arch: ${GOARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: devel
maintainer: The cordon project
description: |-
  Open an untrusted git repository in a throwaway Docker box
  cordon clones a repository into a hardened container with no network,
  installs its dependencies, and shows what it tried to do.
recommends: [ca-certificates, git]
# The engine may be Docker's own package, or on another machine.
suggests: [docker.io]
contents:
  - { src: cordon, dst: /usr/bin/cordon }
  - { src: man/cordon.1.gz, dst: /usr/share/man/man1/cordon.1.gz }
  - { src: completions/cordon.bash, dst: /usr/share/bash-completion/completions/cordon }
  - { src: completions/cordon.zsh, dst: /usr/share/zsh/vendor-completions/_cordon }
  - { src: completions/cordon.fish, dst: /usr/share/fish/vendor_completions.d/cordon.fish }
  - { src: README.md, dst: /usr/share/doc/cordon/README.md }
  - { src: docs/, dst: /usr/share/doc/cordon/docs }
