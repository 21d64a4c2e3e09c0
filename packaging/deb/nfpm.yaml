# Paths are relative to the folder that build.sh prepares for each target.
name: qualify
version: ${VERSION}
arch: ${ARCH}
section: devel
priority: optional
maintainer: Qualify maintainers <maintainers@users.noreply.qualify.example>
homepage: https://github.com/qualify/qualify
license: Apache-2.0
description: |
  run checks on pinned source with the network cut
  qualify runs the checks that a manifest names, on exactly the pinned source,
  in a sandbox without a network, and leaves a receipt that anyone can verify.
  qualify-authority is a service that keeps a user's authority from growing
  as agents hand it on.
depends: [git]
contents:
  - {src: bin/*, dst: /usr/bin/}
  - {src: share, dst: /usr/share, type: tree}
  - {src: deb/apparmor-profile, dst: /usr/share/qualify/apparmor-profile, file_info: {mode: 0o644}}
scripts:
  postinstall: deb/postinst
  postremove: deb/postrm
deb:
  triggers:
    # AppArmor may be installed or upgraded after this package.
    interest_noawait: [/etc/apparmor.d/abi]
