version: "2"
linters:
  default: standard
  enable: [copyloopvar, depguard, errorlint, intrange, misspell, nolintlint, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    depguard:
      # Imports point down the list in docs/architecture.md: each rule keeps a package from all below it.
      rules:
        scaffold:
          files: ["**/internal/{authd,audit,report,run,fixture,oracle,receipt,evidence,loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/scaffold}]
        authd:
          files: ["**/internal/{audit,report,run,fixture,oracle,receipt,evidence,loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/authd}]
        audit:
          files: ["**/internal/{report,run,fixture,oracle,receipt,evidence,loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/audit}]
        report:
          files: ["**/internal/{run,fixture,oracle,receipt,evidence,loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/report}]
        run:
          files: ["**/internal/{fixture,oracle,receipt,evidence,loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/run}]
        fixture:
          files: ["**/internal/{oracle,receipt,evidence,loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/fixture}]
        oracle:
          files: ["**/internal/{receipt,evidence,loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/oracle}]
        receipt:
          files: ["**/internal/{evidence,loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/receipt}]
        evidence:
          files: ["**/internal/{loaded,source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/evidence}]
        loaded:
          files: ["**/internal/{source,sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/loaded}]
        source:
          files: ["**/internal/{sandbox,manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/source}]
        sandbox:
          files: ["**/internal/{manifest,digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/sandbox}]
        backends:
          files: ["**/internal/sandbox/{namespaces,keeper,confine}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/sandbox/strongest}, {pkg: github.com/qualify/qualify/internal/sandbox/namespaces},
            {pkg: github.com/qualify/qualify/internal/sandbox/keeper}]
        manifest:
          files: ["**/internal/{digest,verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/manifest}]
        digest:
          files: ["**/internal/{verdict,plain}/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/digest}]
        verdict:
          files: ["**/internal/plain/**"]
          deny: [{pkg: github.com/qualify/qualify/internal/verdict}]
        authority:
          files: ["${base-path}/lineage/**"]
          deny: [{pkg: github.com/qualify/qualify/authority}]
        public:
          files: ["${base-path}/{authority,lineage}/**", "!$test"]
          deny: [{pkg: github.com/qualify/qualify/internal}]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
