# shellcheck shell=bash
# A PostgreSQL server of the tests' own, on loopback, and Python with a stock OAuth client.
apt_install postgresql
postgres_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
postgres_dir=$(mktemp -d /var/tmp/qualify-postgres.XXXXXX)
postgres_password=$(python3 -c 'import secrets; print(secrets.token_hex())')
postgres_port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
as_postgres() { (cd / && runuser -u postgres -- "$postgres_bin/$1" --pgdata "$postgres_dir/data" "${@:2}" >/dev/null); }
on_exit 'as_postgres pg_ctl --mode immediate stop'
on_exit "rm -rf $postgres_dir"
echo "$postgres_password" >"$postgres_dir/password"
chown -R postgres "$postgres_dir"
as_postgres initdb --no-sync --encoding UTF8 --no-locale --auth scram-sha-256 --pwfile "$postgres_dir/password"
as_postgres pg_ctl --log "$postgres_dir/log" --options "-h 127.0.0.1 -p $postgres_port -k $postgres_dir" start
export QUALIFY_TEST_POSTGRES="postgres://postgres:$postgres_password@127.0.0.1:$postgres_port/postgres?sslmode=disable"

export QUALIFY_TEST_OAUTH_VENV=$CACHE/authority-python
[ -x "$QUALIFY_TEST_OAUTH_VENV/bin/python" ] || uv venv --quiet --python /usr/bin/python3 "$QUALIFY_TEST_OAUTH_VENV"
uv pip install --quiet --python "$QUALIFY_TEST_OAUTH_VENV" -r examples/authority-python/requirements.txt mypy types-requests types-authlib
