# shellcheck shell=bash
for example in openai-agents langgraph; do
  "$QUALIFY_TEST_TOOLS/venv/bin/mypy" --strict --no-error-summary --cache-dir "$QUALIFY_FRAMEWORKS/mypy-$example" \
    --python-executable "$QUALIFY_FRAMEWORKS/$example/bin/python" examples/python-common/*.py "examples/$example"/*.py
done
"$QUALIFY_TEST_TOOLS/node_modules/.bin/biome" lint --error-on-warnings examples/openai-agents-ts
# tsc finds packages only above the source, so it checks a copy.
packages=$QUALIFY_FRAMEWORKS/openai-agents-ts
rm -rf "$packages/src"
cp -r examples/openai-agents-ts "$packages/src"
"$packages/node_modules/.bin/tsc" --project "$packages/src"
