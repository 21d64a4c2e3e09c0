package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/source"
	"github.com/qualify/qualify/internal/verdict"
)

func addMapFlag(cmd *cobra.Command) {
	cmd.Flags().StringArray("map", nil, "where a path of the receipt's manifest is on this machine, as `OLD=NEW`; may be given again")
}

func loadMoves(cmd *cobra.Command) (manifest.Moves, error) {
	pairs, _ := cmd.Flags().GetStringArray("map")
	moves := manifest.Moves{}
	for _, pair := range pairs {
		old, now, _ := strings.Cut(pair, "=")
		old = strings.TrimRight(old, "/")
		if _, err := os.Stat(now); err != nil || old == "" {
			return nil, &verdict.Refusal{Problem: fmt.Sprintf("--map %q doesn't lead from one path to another that exists", pair),
				Hint: "write the manifest's path, and then the one on this machine, as in --map /build/venv=/opt/venv"}
		}
		moves[old], _ = filepath.Abs(now)
	}
	return moves, nil
}

// folderOf returns the folder that --manifest stands for. An archive may lack the manifest, so a path with the
// recorded manifest's name need not exist. Any other is a typing error, and must not stand for its parent.
func folderOf(typed string, r *receipt.Receipt) (string, error) {
	path, err := filepath.Abs(typed)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return path, nil
	}
	if err != nil && filepath.Base(path) != filepath.Base(string(r.ManifestPath)) {
		return "", &verdict.Refusal{Problem: "--manifest " + typed + " doesn't exist", Hint: "give the manifest's file, or the folder that holds the source"}
	}
	return filepath.Dir(path), nil
}

// load reads the manifest: the user's, or that of the receipt to repeat.
func (f *runFlags) load(cmd *cobra.Command) (*manifest.Manifest, error) {
	if f.repeat == "" {
		if slices.ContainsFunc([]string{"map", "signers", "at"}, cmd.Flags().Changed) {
			return nil, &verdict.Refusal{Problem: "--map, --signers and --at have no receipt to apply to", Hint: "give --repeat too"}
		}
		return manifest.Load(f.manifest)
	}
	v, err := f.openToRepeat(cmd)
	if err != nil {
		return nil, err
	}
	moves, err := loadMoves(cmd)
	if err != nil {
		return nil, err
	}
	if !cmd.Flags().Changed("manifest") {
		f.manifest = "."
	}
	sum, err := digest.Path(cmd.Context(), f.manifest)
	if err == nil && sum.SHA256 != v.ManifestSHA256 {
		return nil, &verdict.Refusal{Problem: f.manifest + " isn't the manifest of the receipt",
			Hint: "a repeat runs the receipt's own; give it other paths with --map OLD=NEW, and variables in the environment"}
	}
	here, err := folderOf(f.manifest, v.Receipt)
	if err != nil {
		return nil, err
	}
	f.Repeat = v.Folder
	place := source.Locate(v.Receipt, v.Manifest, here, moves)
	m, err := manifest.LoadAt(filepath.Join(v.Dir, string(v.ManifestCopy.Path)), v.Manifest.Bytes, place)
	if refusal, ok := errors.AsType[*verdict.Refusal](err); ok {
		refusal.Hint = "a repeat takes the manifest's variables from this environment; set them to this machine's values"
	}
	return m, err
}

func (f *runFlags) openToRepeat(cmd *cobra.Command) (*bundle.Verification, error) {
	if f.Rerun != "" {
		return nil, &verdict.Refusal{Problem: "--repeat runs every check, and --rerun would carry some over", Hint: "give only one of them"}
	}
	signers, signersErr := loadSigners(cmd)
	v, err := bundle.Open(f.repeat, alteredHint)
	if err := errors.Join(signersErr, err); err != nil {
		return nil, err
	}
	if v.Manifest == nil || len(v.SourceSnapshots) == 0 {
		return nil, &verdict.Refusal{Problem: "the receipt in " + f.repeat + " pins no source, or has a manifest that this release can't run",
			Details: bundle.Brief(v.Differences), Hint: "ask for the receipt of a new run"}
	}
	_, err = signatureOf(v, signers)
	return v, errors.Join(err, v.CheckOutside(f.Output))
}
