package source

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/receipt"
)

// Changes lists how the work tree differs from the snapshot now. It runs no filter, nor any other program
// that the repository names. The error says that it was interrupted.
func Changes(ctx context.Context, s *receipt.Snapshot) ([]string, error) {
	matches := func(files receipt.SourceFiles) fileTest {
		return func(i int, e digest.Entry) (same bool, note string) {
			was := files[i]
			now := SumOf(e)
			if now.Sum == was.Sum && now.Kind != receipt.Link && was.Kind != receipt.Link {
				note = runBitNote(was.Kind)
			}
			onDisk, differed := s.OnDisk.Find(was.Name)
			return now == was.FileSum || differed && s.Unpacked == nil && now == onDisk.FileSum, note
		}
	}
	all := changes(ctx, s, digest.Hashes{SHA256: true}, matches(s.Files))
	var others []string
	for _, file := range s.OtherFiles {
		others = append(others, filepath.Join(string(s.Root), file.Name)[1:])
	}
	for _, d := range differing(ctx, "/", others, digest.Hashes{SHA256: true}, matches(s.OtherFiles)) {
		d.name, _ = relative(string(s.Root), "/"+d.name)
		if s.Unpacked != nil || !slices.Contains(s.EditedOutside, receipt.Name(d.name)) {
			all = append(all, d)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return all.lines(), nil
}

// changesDuringRun reads every file again, and also notices an edit that was undone.
func (p *Pin) changesDuringRun(ctx context.Context) []string {
	unwritten := func(i int, e digest.Entry) (same bool, note string) {
		same = e.Stamp == p.stamps[i]
		if !same && SumOf(hashFile(ctx, filepath.Join(p.root(), p.Files[i].Name))) == p.Files[i].FileSum {
			note = "written during the run, though its bytes are the same again"
		}
		return same, note
	}
	return changes(ctx, &p.Snapshot, digest.Hashes{Fingerprint: true}, unwritten).lines()
}

// A fileTest says whether the file at a position of a list is as it was, and what to note if it isn't.
type fileTest func(int, digest.Entry) (same bool, note string)

// changes lists the pinned files that aren't the same, untracked files, and each HEAD that has moved.
func changes(ctx context.Context, s *receipt.Snapshot, hashes digest.Hashes, test fileTest) differences {
	root := string(s.Root)
	names := s.Files.Names()
	var others differences
	var wg sync.WaitGroup
	wg.Go(func() {
		_, others = findUntracked(ctx, s, names, nil)
		if s.Unpacked != nil {
			return
		}
		others.checkHead(ctx, root, ".", s.Revision)
		for name, id := range s.Submodules {
			others.checkHead(ctx, root, string(name), id)
		}
	})
	all := differing(ctx, root, names, hashes, test)
	wg.Wait()
	return append(all, others...)
}

// differing lists the files that can't be read, or aren't the same.
func differing(ctx context.Context, root string, names []string, hashes digest.Hashes, test fileTest) (all differences) {
	var mu sync.Mutex
	digest.Each(ctx, root, names, hashes, func(i int, e digest.Entry) {
		mu.Lock()
		defer mu.Unlock()
		if e.Err != nil {
			all = append(all, unreadable(names[i], e.Err))
		} else if same, note := test(i, e); !same {
			all.add(modified, names[i], note)
		}
	})
	return all
}

func (ds *differences) checkHead(ctx context.Context, root, name, want string) {
	head, err := git(ctx, filepath.Join(root, name), nil, "rev-parse", "HEAD")
	if err != nil {
		ds.add(missing, filepath.Join(name, "HEAD"), cause(err))
	} else if head != want+"\n" {
		ds.add(modified, filepath.Join(name, "HEAD"), fmt.Sprintf("now %.8s, not %.8s", head, want))
	}
}

// SumOf is a file as a snapshot records it.
func SumOf(e digest.Entry) receipt.FileSum {
	switch {
	case !e.Mode.IsRegular():
		return receipt.FileSum{Sum: e.Sum, Kind: receipt.Link}
	case e.Mode&0o100 != 0:
		return receipt.FileSum{Sum: e.Sum, Kind: receipt.Executable}
	}
	return receipt.FileSum{Sum: e.Sum}
}

// hashFile hashes the file or link at a real path.
func hashFile(ctx context.Context, path string) digest.Entry {
	return digest.Files(ctx, "/", []string{path[1:]})[0]
}
