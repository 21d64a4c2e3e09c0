package manifest

import "slices"

// The values of a manifest's schema key.
const (
	SchemaQualify = "qualify.manifest.v1"
	SchemaAGILAB  = "agilab.offline_app_qualification_manifest.v1"
)

// A Dialect is all that a manifest's schema decides.
type Dialect struct {
	ReceiptFile, ReceiptSchema, JournalFile string
	// Unpassed, if set, is the receipt's status for everything but a pass.
	Unpassed string
	// Serial runs one check at a time, and JSON prints events, unless the command line says otherwise.
	Serial, JSON bool
	// SharesOutput shows a check the files of all earlier ones, and not only of those that it needs.
	SharesOutput bool
	// Forced are NAME=value pairs that no check can override.
	Forced []string
	// MaxTimeout is the longest timeout of a check, in seconds.
	MaxTimeout int

	schema string
	// literal manifests spell out absolute paths and commit ids, and ${NAME} means nothing in them.
	literal bool
	// layers, if set, are the only ones, and every app is expected to cover them.
	layers []string
}

// Dialects returns the dialect of each schema.
func Dialects() []Dialect {
	return []Dialect{{
		schema:        SchemaQualify,
		ReceiptFile:   "receipt.json",
		ReceiptSchema: "qualify.receipt.v1",
		JournalFile:   "progress.jsonl",
		MaxTimeout:    7 * 24 * 60 * 60,
	}, {
		schema:        SchemaAGILAB,
		literal:       true,
		layers:        []string{"science", "web", "notebook"},
		ReceiptFile:   "agilab_offline_app_qualification_receipt.json",
		ReceiptSchema: "agilab.offline_app_qualification_receipt.v1",
		JournalFile:   "agilab_offline_app_qualification_progress.jsonl",
		Unpassed:      "incomplete",
		Serial:        true,
		JSON:          true,
		SharesOutput:  true,
		Forced:        []string{"AGI_INTERNET_ON=0", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1", "POLARS_MAX_THREADS=2"},
		MaxTimeout:    1800,
	}}
}

// dialectOf falls back on the first, so that a manifest with a wrong schema still has its other faults listed.
func dialectOf(schema string) Dialect {
	all := Dialects()
	return all[max(0, slices.IndexFunc(all, func(d Dialect) bool { return d.schema == schema }))]
}

// ReceiptFile is the name that a receipt's schema gives its file.
func ReceiptFile(schema string) string {
	for _, d := range Dialects() {
		if d.ReceiptSchema == schema {
			return d.ReceiptFile
		}
	}
	return ""
}
