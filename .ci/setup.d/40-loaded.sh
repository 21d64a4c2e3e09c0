# shellcheck shell=bash
# Real interpreters, test runners and servers for the tests of loaded code, and the two examples' provisioning steps.
apt_install chromium postgresql iproute2 nftables python3-venv
export QUALIFY_TEST_TOOLS=$CACHE/loaded
mkdir -p "$QUALIFY_TEST_TOOLS"

# The oldest and the newest versions that the observers know.
conda_install "$QUALIFY_TEST_TOOLS/oldest" python=3.8 nodejs=18
conda_install "$QUALIFY_TEST_TOOLS/newest" python=3.14 'nodejs>=25'

[ -x "$QUALIFY_TEST_TOOLS/venv/bin/python" ] || uv venv --quiet --python /usr/bin/python3 "$QUALIFY_TEST_TOOLS/venv"
uv pip install --quiet --compile-bytecode --python "$QUALIFY_TEST_TOOLS/venv" \
  pytest pytest-xdist coverage packaging setuptools hatchling editables numpy pandas networkx mypy
[ -x "$QUALIFY_TEST_TOOLS/node_modules/.bin/biome" ] ||
  npm install --silent --prefix "$QUALIFY_TEST_TOOLS" jest@30 vitest@3 tsx@4 typescript@5 @types/node@24 @biomejs/biome@2

export SCIENCE_ENV=$QUALIFY_TEST_TOOLS/science DATAPLANE_ENV=$QUALIFY_TEST_TOOLS/dataplane
PATH=/usr/bin:$PATH examples/science/provision.sh "$SCIENCE_ENV"
PATH=/usr/bin:$PATH examples/dataplane/provision.sh "$DATAPLANE_ENV"
