package receipt

// Loads is the code that a check was seen to load, and its environment.
type Loads struct{}
