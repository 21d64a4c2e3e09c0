package receipt

import (
	"time"

	"github.com/qualify/qualify/internal/verdict"
)

// Origins names the earlier receipts that this one draws on, and what was sealed with it.
type Origins struct {
	RerunOf    *Earlier  `json:"rerun_of,omitzero"`
	RepeatOf   *Repeat   `json:"repeat_of,omitzero"`
	MergedFrom []Earlier `json:"merged_from,omitzero"`

	// SignedBy is the fingerprint of the signing key, so that a signature can't go missing unnoticed.
	SignedBy string `json:"signed_by,omitzero"`
	Report   File   `json:"report"`
	// UndeclaredFiles are the files that checks left in the folder, and that no verdict rests on.
	UndeclaredFiles []UndeclaredFile `json:"undeclared_files,omitzero"`

	// Altered is set by a reader who found that the folder doesn't verify, and says why.
	Altered []string `json:"-"`
	// Outdated is set by a reader whose rules don't give another release's passes, and names them.
	Outdated []string `json:"-"`
	// Mask is set by the run, and hides its secrets in text that is decoded from the evidence.
	Mask func(string) string `json:"-"`
}

// An UndeclaredFile is a file that a check wrote without declaring it.
type UndeclaredFile struct {
	File
	Check string `json:"check,omitzero"`
	// WrittenAs is the name that the check gave it, if another file had a claim to that.
	WrittenAs Name `json:"written_as,omitzero"`
}

// Undeclared lists the undeclared files without their authors.
func (o *Origins) Undeclared() (files []File) {
	for _, file := range o.UndeclaredFiles {
		files = append(files, file.File)
	}
	return files
}

// UndeclaredBy lists those of one check.
func (o *Origins) UndeclaredBy(check string) (files []File) {
	for _, file := range o.UndeclaredFiles {
		if file.Check == check {
			files = append(files, file.File)
		}
	}
	return files
}

// Earlier identifies another receipt by the hash of its file.
type Earlier struct {
	SHA256    string         `json:"sha256"`
	Verdict   verdict.Status `json:"verdict"`
	CheckedAt time.Time      `json:"checked_at_utc"`
	Platform  string         `json:"platform"`
	Only      []string       `json:"only,omitzero"`
	Shard     Shard          `json:"shard,omitzero"`
	// Unusable says why a rerun could carry nothing over.
	Unusable string `json:"unusable,omitzero"`
}

// Variables are the values of the manifest's ${NAME}, as hashes with a key that stays with the user who ran it.
type Variables struct {
	// Key is the hash of no text, which tells one key from another.
	Key    string            `json:"key_hmac"`
	Values map[string]string `json:"values_hmac"`
	// Settings let shards from several machines be compared. Each is 16 bits of a hash with no key, of a value that is
	// neither a secret, an absolute path nor a URL. Only a run that left checks out has them.
	Settings map[string]string `json:"settings,omitempty"`
}

// Reuse is what a later run needs in order to carry a check over.
type Reuse struct {
	// InputRoots are the manifest's inputs as the run resolved them.
	InputRoots []Name `json:"input_roots,omitzero"`
	// Entry is a hash of the check as the manifest has it, with its paths resolved.
	Entry string `json:"entry_sha256,omitzero"`
	// Conditions is a hash of the check's environment. Where that may hold a secret, the hash has a private key.
	Conditions string `json:"conditions_hmac,omitzero"`
	// CarriedFrom is the hash of the receipt that this pass was taken from.
	CarriedFrom string `json:"carried_from,omitzero"`
	// RanAgain says why a rerun carried no pass over, by the first thing that changed.
	RanAgain string `json:"ran_again_because,omitzero"`
}
