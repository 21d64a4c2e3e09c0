package keeper

import "golang.org/x/sys/unix"

// systemTable asks sysctl.
type systemTable struct{}

func (systemTable) list() (all []process, err error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range rows {
		all = append(all, processOf(&rows[i]))
	}
	return all, err
}

func (systemTable) find(pid int) (process, bool) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, false
	}
	return processOf(row), true
}

func processOf(row *unix.KinfoProc) process {
	const zombie = 5 // SZOMB
	return process{pid: int(row.Proc.P_pid), parent: int(row.Eproc.Ppid), group: int(row.Eproc.Pgid),
		started: row.Proc.P_starttime.Nano(), zombie: row.Proc.P_stat == zombie}
}

// environment has the arguments in front of the variables.
func (systemTable) environment(pid int) []byte {
	env, _ := unix.SysctlRaw("kern.procargs2", pid)
	return env
}
