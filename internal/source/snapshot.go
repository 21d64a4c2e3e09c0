package source

import (
	"github.com/qualify/qualify/internal/digest"
)

// A Snapshot is the receipt's record of one source. Names are relative to Root.
type Snapshot struct {
	Root     digest.Name `json:"root"`
	Revision string      `json:"revision"`
	Paths    []string    `json:"paths"`
	Exclude  []string    `json:"exclude,omitzero"`
	// BoundElsewhere are the manifest, inputs and other sources that lie in this one. They are hashed on their own.
	BoundElsewhere []digest.Name          `json:"bound_elsewhere,omitzero"`
	Submodules     map[digest.Name]string `json:"submodules,omitzero"`
	// Converted files hold what a checkout writes, which isn't their blob: line endings, filters, Git LFS.
	Converted []digest.Name `json:"converted_at_checkout,omitzero"`
	// RunBitDiffers is allowed only where git's core.fileMode is off.
	RunBitDiffers []digest.Name `json:"run_bit_differs,omitzero"`
	Files         Files         `json:"files"`
	Bytecode      Files         `json:"generated_bytecode_inputs"`
}
