//go:build !linux

package digest

var quickCalls = patientCalls
