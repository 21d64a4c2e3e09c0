package verdict

import "testing"

func TestTheFirstReasonDecides(t *testing.T) {
	for _, c := range []struct {
		reasons []Reason
		status  Status
		reason  Reason
	}{
		{nil, Passed, ""},
		{[]Reason{NonzeroExit, Interrupted, SourceModified}, Blocked, Interrupted},
		{[]Reason{NonzeroExit, MissingPreinstalledModule, ReportedTestFailures}, Blocked, MissingPreinstalledModule},
		{[]Reason{LineageInconclusive, LineageViolation}, Failed, LineageViolation},
		{[]Reason{NoEvidence, NonzeroExit}, Failed, NonzeroExit},
		{[]Reason{"unheard_of"}, Blocked, NoEvidence},
	} {
		causes := Causes{}
		for _, r := range c.reasons {
			causes[r] = ""
		}
		if status, reason := causes.Decide(); status != c.status || reason != c.reason {
			t.Errorf("%v: %s, %s", c.reasons, status, reason)
		}
	}
}

func TestOnlyPassesRollUpToAPass(t *testing.T) {
	for want, statuses := range map[Status][]Status{
		Passed:       {Passed, Passed},
		Failed:       {Blocked, Failed, NotQualified},
		Blocked:      {Passed, NotQualified, Blocked},
		NotQualified: {Passed, "unheard_of"},
	} {
		if got := RollUp(statuses...); got != want {
			t.Errorf("%v: %s", statuses, got)
		}
	}
	if RollUp().ExitCode() != ExitBlocked {
		t.Error("nothing at all passed")
	}
}
