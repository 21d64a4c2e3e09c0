# shellcheck shell=bash
"$QUALIFY_TEST_OAUTH_VENV/bin/mypy" --strict --allow-untyped-calls --cache-dir "$CACHE/mypy-authority" --no-error-summary examples/authority-python
