package report

import "github.com/qualify/qualify/internal/receipt"

var lineageLimits = sentences{
	receipt.LimitScriptedModel:  "The model was scripted to do as it is told, so the lineage check tests the control, not a model.",
	receipt.LimitPartlyScripted: "Only the chain runs of the lineage check went to the real model. The others were scripted: they test the control, not a model.",
	receipt.LimitUnknownWeights: "The weights of the model in %s are unknown: name their file or folder in its argv, or under inputs.",
	receipt.LimitLineageReach: "The lineage check doesn't show the integrity of real tokens, or other paths and frameworks than those tested. " +
		"It tries a fixed plan of runs: docs/lineage.md lists faults that none of them would show.",
	receipt.LimitUnqualifiedFindings: "Not qualified in %s: %s. These kinds of run were not tried: %s.",
	receipt.LimitKindsNotRun:         "These kinds of run were not tried in %s: %s.",
	receipt.LimitUntriedTools:        "The agents in %s have tools that were never tried: %s.",
	receipt.LimitAnonymousStore:      "The system in %s never told the store who the user is, so its last hop was not tested.",
	receipt.LimitWorldLacks:          "Some runs are not applicable in %s, as its world lacks: %s.",
	receipt.LimitReportedBackend:     "In %s the tester didn't see the backend of %s. That it was executed, or wasn't, is the adapter's word.",
	receipt.LimitEndedOnOutage:       "The adapter of %s ended on an error of the store's or an amount in a string, so it took none of the few runs after that one.",
	receipt.LimitNoAdapter: "The system in %s had no adapter: nothing confirmed its authorized versions, and the tester itself tied each token to its request. " +
		"Another user was named only in the usual headers and fields, and in those that the requests had.",
	receipt.LimitInferredDecisions: "No guard in %s reported its decisions. The evidence for an allow is the write; for a denial, a refusal on the wire, " +
		"or a proposal that was delivered, answered and not written.",
	receipt.LimitTestersTokens: "Tokens between the agents in %s came from the tester, which refuses to widen a scope. The token service of production was not tested.",
}
