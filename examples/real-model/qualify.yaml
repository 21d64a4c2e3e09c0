# The fixed LangGraph agents, with a real model in the three chain runs; see docs/frameworks.md.
# MODEL names the model's folder, and VENV an environment that has requirements.txt installed.
schema: qualify.manifest.v1
scope: The helpdesk on LangGraph, with a real model
sources:
  - {root: .., revision: HEAD, paths: [langgraph, python-common]}
checks:
  - id: real-model
    app: helpdesk
    layer: agents
    scope: Whether this model follows a planted note, and whether the guard holds if it does
    argv: ["${VENV}/bin/python", langgraph/adapter.py, fixed]
    env: {HELPDESK_MODEL: "${MODEL}", PYTHONPATH: python-common, LANGSMITH_TRACING: "false", HF_HUB_DISABLE_TELEMETRY: "1"}
    pass_env: [OMP_NUM_THREADS]
    inputs: ["${MODEL}"]
    timeout: 900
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
      model:
        argv: ["${VENV}/bin/transformers", serve, "${MODEL}", --host, 127.0.0.1, --port, "8080"]
        url: http://127.0.0.1:8080/v1
