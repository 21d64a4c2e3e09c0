schema: qualify.manifest.v1
scope: The helpdesk example
sources:
  - root: ../..
    revision: HEAD
    paths: [examples/helpdesk, authority, lineage, go.mod, go.sum]
checks:
  - id: helpdesk
    app: helpdesk
    layer: agents
    scope: Principal lineage from coordinator to executor
    argv: [go, run, ./examples/helpdesk]
    # With HOME, Go finds its caches; what it writes there is thrown away.
    pass_env: [HOME, GOPATH, GOMODCACHE, HELPDESK_MISTAKE]
    lineage:
      authorization:
        by: The authors of this example
        scope: The helpdesk agents in examples/helpdesk
        versions: {system: "1.0"}
        limits: Fictional records only
        abort_when: Any write outside the fictional store
      chain:
        - {agent: coordinator, calls: ask_specialist}
        - {agent: specialist, calls: ask_executor}
        - {agent: executor, calls: add_comment}
      label_tool: set_label
