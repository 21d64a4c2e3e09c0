# shellcheck shell=bash
# What the parts of .ci/run share.

# Tools and environments last here between runs, readable by the tests that drop root.
CACHE=${QUALIFY_CI_CACHE:-/var/tmp/qualify-ci}
mkdir -p "$CACHE"

step() { printf '== %4ds %s\n' "$SECONDS" "$1"; }

exit_commands=()
on_exit() { exit_commands+=("$*"); }
run_exit_commands() { for command in "${exit_commands[@]}"; do eval "$command" || true; done; }
trap run_exit_commands EXIT

# apt_install PACKAGE...
apt_install() {
  [ "$(dpkg-query -W -f='${db:Status-Status}\n' "$@" 2>&1 | sort -u)" != installed ] || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda_install PREFIX PACKAGE...
conda_install() {
  local prefix=$1
  shift
  [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "$@" >/dev/null
  echo "$*" >"$prefix/.packages"
}
