#!/bin/sh
# Usage: provision.sh DIR
# The one step that needs the network: installs pytest into DIR.
set -eu
dir=${1:?name a folder outside the repository}
[ -x "$dir/bin/python" ] || python3 -m venv "$dir"
"$dir/bin/python" -m pip install --quiet 'pytest>=8,<10'
