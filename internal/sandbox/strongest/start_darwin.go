package strongest

import "github.com/qualify/qualify/internal/sandbox/keeper"

var start = keeper.NewSeatbelt
