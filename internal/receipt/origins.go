package receipt

// Origins names the earlier receipts that this one draws on.
type Origins struct{}

// Reuse is what a later run needs in order to carry a check over.
type Reuse struct{}
