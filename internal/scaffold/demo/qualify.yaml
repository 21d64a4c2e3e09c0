schema: qualify.manifest.v1
scope: Counting primes, offline
sources:
  - root: .          # every file here must be exactly as committed
    revision: HEAD
checks:
  - id: primes
    app: primes
    layer: science
    scope: The number of primes up to 10, 100, 1,000 and 10,000 is the published one
    argv: [sh, test_primes.sh, "{output}/primes.xml"]
    junit: primes.xml
    min_tests: 4

  - id: offline
    app: primes
    layer: network
    scope: The operating system refuses a connection, even to this machine
    argv: [sh, test_offline.sh, "{output}/offline.json"]
    json_evidence: offline.json
