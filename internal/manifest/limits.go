package manifest

import "errors"

// The limits of a manifest.
const (
	MaxBytes  = 16 << 20
	MaxChecks = 10_000
	MaxDepth  = 100

	// maxSiblings stops a parser before it has built the tree of far too many checks.
	maxSiblings = 2 * MaxChecks
	// maxValues bounds the tree, whose nodes take 200 bytes each. It leaves a hundred for each check.
	maxValues = 1_000_000
	// What aliases and defaults may add by repetition.
	maxAddedValues = 2_000_000
	maxAddedBytes  = 64 << 20
)

var (
	errTooDeep       = errors.New("is nested more than 100 deep")
	errTooWide       = errors.New("has too many entries: the limit is 10000 checks; split the manifest")
	errTooManyValues = errors.New("has more than the limit of a million keys and values, or of 10000 checks; move shared values to defaults, or split the manifest")
	errGrowth        = errors.New("grows too large: the limit on what aliases and defaults may add is 2 million values and 64 MiB")
)
