# shellcheck shell=bash
apt_install git-lfs python3 gcc bzip2 xz-utils zstd
conda_install "$CACHE/tools" golangci-lint ruff actionlint shellcheck uv
# Only these go on PATH: the prefix also holds a Python, which must not hide the machine's.
mkdir -p "$CACHE/bin"
ln -sf "$CACHE"/tools/bin/{golangci-lint,ruff,actionlint,shellcheck,uv} "$CACHE/bin/"
export PATH="$CACHE/bin:$PATH"
# Public JUnit files with expected counts, kept outside the repository.
export QUALIFY_JUNIT_CORPUS=${QUALIFY_JUNIT_CORPUS:-$PWD/../shared/junit}
