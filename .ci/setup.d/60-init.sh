# shellcheck shell=bash
# Real test runners, for the evidence readers and for what "qualify init" writes.
command -v node >/dev/null || apt_install nodejs npm
command -v cargo >/dev/null || apt_install cargo
command -v cmake >/dev/null || apt_install cmake make
[ -x /usr/bin/python3-config ] || apt_install python3-dev
command -v mvn >/dev/null || apt_install maven default-jdk-headless
apt_install r-base-core r-cran-testthat r-cran-xml2

export QUALIFY_INIT_VENV=$CACHE/init-venv QUALIFY_INIT_NODE=$CACHE/init-node QUALIFY_INIT_MAVEN=$CACHE/init-maven
[ -x "$QUALIFY_INIT_VENV/bin/wheel" ] || {
  uv venv -q --clear --python /usr/bin/python3 "$QUALIFY_INIT_VENV"
  uv pip install -q --python "$QUALIFY_INIT_VENV" pytest mypy setuptools wheel
}
export QUALIFY_INIT_NOTEBOOKS=$CACHE/init-notebooks
[ -x "$QUALIFY_INIT_NOTEBOOKS/bin/pytest" ] || {
  uv venv -q --clear --python /usr/bin/python3 "$QUALIFY_INIT_NOTEBOOKS"
  uv pip install -q --compile-bytecode --python "$QUALIFY_INIT_NOTEBOOKS" nbmake
}
[ -x "$QUALIFY_INIT_NODE/node_modules/.bin/vitest" ] ||
  npm install --silent --prefix "$QUALIFY_INIT_NODE" jest@29 mocha@11 vite@7 vitest@3
export QUALIFY_INIT_GRADLE=$CACHE/init-gradle
conda_install "$QUALIFY_INIT_GRADLE" --no-deps gradle=8 # it runs on the JDK of Maven
export QUALIFY_INIT_YARN=$CACHE/init-yarn
[ -x "$QUALIFY_INIT_YARN/node_modules/.bin/yarn" ] || npm install --silent --prefix "$QUALIFY_INIT_YARN" @yarnpkg/cli-dist@4
[ -d "$QUALIFY_INIT_MAVEN/project/target/surefire-reports" ] || {
  mkdir -p "$QUALIFY_INIT_MAVEN/project"
  cp -R cmd/qualify/testdata/maven/. "$QUALIFY_INIT_MAVEN/project"
  mvn -q -B -f "$QUALIFY_INIT_MAVEN/project" -Dmaven.repo.local="$QUALIFY_INIT_MAVEN/repository" test >/dev/null
}
