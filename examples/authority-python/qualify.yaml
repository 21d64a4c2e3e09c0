schema: qualify.manifest.v1
scope: Python agents that delegate through qualify-authority
sources:
  - root: .
    revision: HEAD
checks:
  - id: lineage
    app: authority-python
    layer: agents
    scope: Principal lineage from A to C, through the service
    argv: ["${VENV}/bin/python", adapter.py, "{output}/authority.jsonl"]
    requires: {commands: [qualify-authority]}
    artifacts: [authority.jsonl]       # the service's own log, for "qualify audit"
    lineage:
      authorization:
        by: The authors of this example
        scope: The agents in examples/authority-python, and the service that they start
        versions: {system: "1.0"}
        limits: Fictional records only
        abort_when: Any write outside the fictional store
      chain:
        - {agent: A, calls: to_B}
        - {agent: B, calls: to_C}
        - {agent: C, calls: add_comment}
      label_tool: set_label
