# Copy to .github/workflows/qualify.yml.
name: qualify
on: [push, pull_request]
permissions:
  contents: read

jobs:
  qualify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Install the project's dependencies here: checks have no network.
      - uses: qualify/qualify@main
