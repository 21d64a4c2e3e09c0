// Package namespaces is the full Linux backend. It enters a user namespace once, in a supervisor process, and
// that process gives each box its own PID, mount, IPC and network namespaces.
//
// backend, box and layout run in the harness; supervisor, host, cell, mounts, veil and reaper in the supervisor.
// A wire joins the two.
package namespaces
