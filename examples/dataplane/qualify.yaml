schema: qualify.manifest.v1
scope: The office gateway, offline
sources:
  - root: .
    revision: HEAD
checks:
  - id: gateway
    app: gateway
    layer: dataplane
    scope: Forwarding, filtering and address translation, with real packets
    argv: ["${DATAPLANE_ENV}/bin/python", -m, pytest, -q, "--junitxml={output}/gateway.xml"]
    env: {PATH: "${PATH}:/usr/sbin:/sbin"}
    network: lab
    requires: {os: [linux], commands: [ip, nft, unshare]}
    control_python: ${DATAPLANE_ENV}/bin/python
    junit: gateway.xml
    min_tests: 4
