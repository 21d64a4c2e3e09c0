package keeper

import (
	"os"
	"strconv"
	"strings"

	"github.com/qualify/qualify/internal/sandbox"
)

// systemTable reads /proc.
type systemTable struct{}

func (t systemTable) list() (all []process, err error) {
	pids, err := sandbox.NumbersIn("/proc")
	for _, pid := range pids {
		if p, found := t.find(pid); found {
			all = append(all, p)
		}
	}
	return all, err
}

// find also takes the id of a thread.
func (systemTable) find(pid int) (process, bool) {
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	// The program's name, which may hold anything, ends with the last parenthesis.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 20 {
		return process{}, false
	}
	p := process{pid: pid, zombie: fields[0] == "Z"}
	p.parent, _ = strconv.Atoi(fields[1])
	p.group, _ = strconv.Atoi(fields[2])
	p.started, _ = strconv.ParseInt(fields[19], 10, 64)
	return p, true
}

func (systemTable) environment(pid int) []byte {
	env, _ := os.ReadFile(procPath(pid, "environ"))
	return env
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }
