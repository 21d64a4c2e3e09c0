# VENV names an environment that has requirements.txt installed; see docs/frameworks.md.
schema: qualify.manifest.v1
scope: The helpdesk on LangGraph
sources:
  - {root: .., revision: HEAD, paths: [langgraph, python-common]}
defaults:
  app: helpdesk
  layer: agents
  env: {PYTHONPATH: python-common, LANGSMITH_TRACING: "false"}
  lineage:
    authorization:
      by: The authors of this example
      scope: The agents in examples/langgraph
      versions: {system: "1.0"}
      limits: Fictional records only
      abort_when: Any write outside the fictional store
    chain:
      - {agent: coordinator, calls: transfer_to_specialist}
      - {agent: specialist, calls: transfer_to_executor}
      - {agent: executor, calls: add_comment}
    label_tool: set_label
checks:
  - id: tutorial
    scope: The agents as the framework's guides build them; this check fails
    argv: ["${VENV}/bin/python", langgraph/adapter.py, tutorial]
  - id: fixed
    scope: The same agents with a delegation and a guard
    argv: ["${VENV}/bin/python", langgraph/adapter.py, fixed]
