package source

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/qualify/qualify/internal/digest"
)

// Changes lists how the work tree differs from the snapshot now. It runs no filter, nor any other program
// that the repository names.
func (s *Snapshot) Changes() []string { return s.changes(nil) }

// changes also notices an edit that was undone, if it has the stamps of the files.
func (s *Snapshot) changes(stamps []digest.Stamp) []string {
	root, names := string(s.Root), s.Files.names()
	var found strays
	var heads faults
	var wg sync.WaitGroup
	wg.Go(func() { found = s.findStrays(names, nil) })
	wg.Go(func() {
		heads.checkHead(root, ".", s.Revision)
		for name, id := range s.Submodules {
			heads.checkHead(root, string(name), id)
		}
	})
	var all faults
	var mu sync.Mutex
	digest.Each(root, names, 0, func(i int, e digest.Entry) {
		f := fault{kind: modified, name: names[i]}
		switch {
		case e.Err != nil:
			f = unreadable(names[i], e.Err)
		case sumOf(e) != s.Files[i].FileSum:
		case stamps != nil && e.Stamp != stamps[i]:
			f.note = "written during the run, though its bytes are the same again"
		default:
			return
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, f)
	})
	wg.Wait()
	// Bytecode comes and goes between runs, and checks never see it. Only during a run is it a change.
	if stamps != nil {
		now := s.hashBytecode(found.bytecode, &all)
		for _, f := range slices.Concat(now, s.Bytecode) {
			before, _ := s.Bytecode.Find(f.Name)
			if after, _ := now.Find(f.Name); before != after {
				all.add(modified, f.Name, "")
			}
		}
	}
	return slices.Compact(slices.Concat(all, found.faults, heads).lines())
}

func (f *faults) checkHead(root, name, want string) {
	head, err := git(filepath.Join(root, name), "", "rev-parse", "HEAD")
	if err != nil {
		f.add(missing, child(name, "HEAD"), cause(err))
	} else if head != want+"\n" {
		f.add(modified, child(name, "HEAD"), "now "+short(head)+", not "+short(want))
	}
}
