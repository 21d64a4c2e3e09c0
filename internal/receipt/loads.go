package receipt

import "github.com/qualify/qualify/internal/loaded"

// Loads is the code that a check was seen to load, and its environment.
type Loads struct {
	// LoadObservation is absent if nothing suggests that the check runs Python or Node.
	LoadObservation string `json:"load_observation,omitzero"`
	// Loaded files lie outside the receipt's folder.
	Loaded      []loaded.Module     `json:"loaded"`
	Environment *loaded.Environment `json:"environment,omitzero"`
}

// The values of LoadObservation: whether any Python or Node process reported what it loaded.
const (
	Observed    = "observed"
	NotObserved = "not_observed"
)
