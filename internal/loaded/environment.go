package loaded

import (
	"bytes"
	_ "embed" // the inventory script
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/receipt"
)

// InventoryScript is a program for Python 3.8 or later, whose output ReadInventory takes.
//
//go:embed inventory.py
var InventoryScript string

// An Inventory is what InventoryScript finds out.
type Inventory struct {
	receipt.Environment
	// FalseMarkers are spelled as in the requirements of the project and of the distributions.
	FalseMarkers []string             `json:"false_markers"`
	Broken       []receipt.BrokenFile `json:"broken"`
}

// ReadInventory reads the last line that InventoryScript printed. Start-up files may have printed others.
func ReadInventory(output []byte) (*Inventory, error) {
	output = bytes.TrimSpace(output)
	last := output[bytes.LastIndexByte(output, '\n')+1:]
	var env Inventory
	if err := json.Unmarshal(last, &env); err != nil || env.Python == "" {
		return nil, errors.New("it didn't answer as Python does")
	}
	return &env, nil
}
