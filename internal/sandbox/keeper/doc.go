// Package keeper holds the two backends without namespaces. Their boxes see the host's own files, processes and
// network, and a keeper process runs each command and ends its descendants.
//
// backend, keeper, tracker and processes serve both. landlock and the broker confine a command on Linux, and
// seatbelt does on macOS.
package keeper
