package run

import "context"

// loadState is what the checks of a run share about loaded code.
type loadState struct{}

// sandboxFiles are readable in every box, in the folder that the sandbox's Info names.
func sandboxFiles() map[string][]byte { return nil }

// observeLoads prepares the open box and the environment before the command starts.
func (e *execution) observeLoads(context.Context) *stop { return nil }

// collectLoads records what was loaded. The box is stopped, and its files are still there.
func (e *execution) collectLoads(context.Context) error { return nil }

func (j *judgement) loads() {
	if len(j.spec.Loads) > 0 {
		j.causes["load_not_observed"] = "loads are not observed"
	}
}

// provides reports whether a pinned source has the module.
func (j *judgement) provides(string) bool { return true }
