# shellcheck shell=bash
# The agent frameworks, each as its example pins it.
export QUALIFY_FRAMEWORKS=$CACHE/frameworks
for example in openai-agents langgraph; do
  [ -x "$QUALIFY_FRAMEWORKS/$example/bin/python" ] || uv venv -q --python /usr/bin/python3 "$QUALIFY_FRAMEWORKS/$example"
  uv pip install -q --compile-bytecode --python "$QUALIFY_FRAMEWORKS/$example" -r "examples/$example/requirements.txt"
done
packages=$QUALIFY_FRAMEWORKS/openai-agents-ts
cmp -s examples/openai-agents-ts/package.json "$packages/installed.json" || {
  install -D -m 644 -t "$packages" examples/openai-agents-ts/package.json
  npm install --silent --prefix "$packages"
  cp "$packages/package.json" "$packages/installed.json"
}
