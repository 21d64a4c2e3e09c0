# shellcheck shell=bash
actionlint .github/workflows/*.yml examples/ci/github*.yml
check-jsonschema --quiet --builtin-schema vendor.github-actions action.yml
check-jsonschema --quiet --builtin-schema vendor.gitlab-ci examples/ci/gitlab*.yml
shellcheck packaging/deb/post* examples/slurm/shard.sbatch
