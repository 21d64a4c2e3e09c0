# shellcheck shell=bash
# Django without pytest, for the check that "qualify init" writes for it.
export QUALIFY_INIT_DJANGO=$CACHE/init-django
[ -x "$QUALIFY_INIT_DJANGO/bin/django-admin" ] || {
  uv venv -q --clear --python /usr/bin/python3 "$QUALIFY_INIT_DJANGO"
  uv pip install -q --compile-bytecode --python "$QUALIFY_INIT_DJANGO" django
}
