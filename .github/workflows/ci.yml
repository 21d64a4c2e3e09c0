name: ci
on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
permissions:
  contents: read

jobs:
  qualify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: go mod download
      - uses: ./

  # The sandbox doesn't nest, so its own tests run outside it.
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # Tests that need what only .ci/run installs are skipped here.
      - run: go vet ./... && CI=false go test ./...

  package:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: packaging/build.sh
      - run: sudo apt-get install -y ./dist/qualify_*_linux_amd64.deb
      - run: qualify doctor && qualify demo
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
