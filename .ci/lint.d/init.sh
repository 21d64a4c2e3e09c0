# shellcheck shell=bash
"$QUALIFY_INIT_VENV/bin/mypy" --strict --cache-dir "$CACHE/mypy-init" --no-error-summary internal/scaffold/init
