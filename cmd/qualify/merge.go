package main

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/verdict"
)

func newMergeCommand() *cobra.Command {
	var output, signKey string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "merge --output-dir D DIR...",
		Short: "Join the receipts of shards into one",
		Long: `Merge verifies each shard, and writes one receipt with all of their evidence. It refuses shards that
were altered, that overlap, or that differ in manifest, sources, inputs or qualify program.
The checks of a missing shard are not_qualified, and so is the receipt.`,
		Example: `  qualify merge --output-dir evidence shard-1 shard-2 shard-3
  qualify merge --output-dir evidence --signers runners --sign-key release_key shard-*`,
		Args: folders(1, -1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			if output == "" {
				return &verdict.Refusal{Problem: "merge needs --output-dir", Hint: "name a new folder for the joined receipt"}
			}
			output, outputErr := filepath.Abs(output)
			signer, keyErr := bundle.LoadSigner(signKey)
			signers, signersErr := loadSigners(cmd)
			if err := errors.Join(outputErr, keyErr, signersErr); err != nil {
				return err
			}
			shards, m, err := openShards(dirs, signers)
			if err != nil {
				return err
			}
			r, err := bundle.Merge(output, shards, m)
			if err != nil {
				return err
			}
			if err := deliver(output, r, m, signer, asJSON); err != nil {
				return failed(err)
			}
			return exitBy(r.Verdict)
		},
	}
	cmd.Flags().StringVarP(&output, "output-dir", "o", "", "new `folder` for the receipt")
	addSignKeyFlag(cmd, &signKey)
	addSignersFlag(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the receipt's path, hash and status as JSON, and the summary on standard error")
	return cmd
}

// openShards verifies every folder, and returns the manifest of one.
func openShards(dirs []string, signers bundle.Signers) (shards []*bundle.Folder, m *manifest.Manifest, err error) {
	var errs []error
	for _, dir := range dirs {
		v, err := openShard(dir, signers)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		// Each shard lists all pinned files, and one list is enough.
		if len(shards) > 0 && bundle.DiffersFrom(v.Receipt, shards[0].Receipt) == "" {
			for i := range v.SourceSnapshots {
				v.SourceSnapshots[i].Files = shards[0].SourceSnapshots[i].Files
			}
		}
		shards = append(shards, v.Folder)
		m = v.Manifest
	}
	return shards, m, errors.Join(errs...)
}

func openShard(dir string, signers bundle.Signers) (*bundle.Verification, error) {
	const hint = "run that shard again"
	v, err := bundle.Open(dir, hint)
	if err != nil {
		return nil, err
	}
	if len(v.Differences) > 0 {
		return nil, &verdict.Refusal{Problem: "today's rules don't give the passes in " + dir, Details: bundle.Brief(v.Differences), Hint: hint}
	}
	_, err = signatureOf(v, signers)
	return v, err
}
