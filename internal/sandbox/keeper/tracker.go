package keeper

import (
	"os"
	"syscall"
)

// A process is a row of the system's table. A PID names a process only together with its start time.
type process struct {
	pid, parent, group int
	started            int64 // in any unit
	zombie             bool
}

// A processTable is the operating system's list of processes.
type processTable interface {
	list() ([]process, error)
	find(pid int) (p process, found bool)
	// environment returns the variables that a process was started with, each ended by NUL, if the system shows them.
	environment(pid int) []byte
}

// A tracker remembers which processes descend from a root, also after their parents have ended.
type tracker struct {
	table processTable
	root  process
	// known holds the start time of each descendant, for as long as it, or the process group that it led, exists.
	known map[int]int64
}

func newTracker(table processTable, root process) *tracker {
	return &tracker{table, root, map[int]int64{root.pid: root.started}}
}

// update returns the descendants that exist now. marked, which may be nil, recognizes those that have lost every link.
func (t *tracker) update(marked func(pid int) bool) (descendants []process, err error) {
	all, err := t.table.list()
	if err != nil {
		return nil, err
	}
	byPID, followers := map[int]process{}, map[int][]process{}
	for _, p := range all {
		byPID[p.pid] = p
		followers[p.parent], followers[p.group] = append(followers[p.parent], p), append(followers[p.group], p)
	}
	var leaders []int
	for pid, started := range t.known {
		if p, exists := byPID[pid]; exists && p.started != started || !exists && followers[pid] == nil {
			delete(t.known, pid)
		} else {
			leaders = append(leaders, pid)
		}
	}
	adopt := func(p process, notBefore int64) {
		if _, known := t.known[p.pid]; !known && p.started >= notBefore {
			t.known[p.pid], leaders = p.started, append(leaders, p.pid)
		}
	}
	for _, p := range all {
		if marked != nil && p.started >= t.root.started && marked(p.pid) {
			adopt(p, t.root.started)
		}
	}
	for len(leaders) > 0 {
		pid := leaders[0]
		leaders = leaders[1:]
		if p, exists := byPID[pid]; exists && pid != t.root.pid {
			descendants = append(descendants, p)
		}
		for _, p := range followers[pid] {
			adopt(p, t.known[pid])
		}
	}
	return descendants, nil
}

// kill never signals a process that has only taken over p's PID.
func (t *tracker) kill(p process) {
	// On Linux the handle stays with one process, which closes the gap between the comparison and the signal.
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	if now, found := t.table.find(p.pid); found && now.started == p.started {
		_ = handle.Signal(syscall.SIGKILL)
	}
	_ = handle.Release()
}
