# shellcheck shell=bash
# Real test runners, for the evidence readers and for what "qualify init" writes.
export QUALIFY_INIT_VENV=$CACHE/init-venv
[ -x "$QUALIFY_INIT_VENV/bin/pytest" ] || {
  uv venv -q --clear --python /usr/bin/python3 "$QUALIFY_INIT_VENV"
  uv pip install -q --python "$QUALIFY_INIT_VENV" pytest
}
