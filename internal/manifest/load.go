package manifest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"syscall"

	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/realpath"
	"github.com/qualify/qualify/internal/textfile"
	"github.com/qualify/qualify/internal/verdict"
)

// Parse decodes and validates a manifest, JSON or YAML by the extension of name, and applies its defaults.
// It reads neither the disk nor the environment, so paths stay as typed. An error is a *verdict.Refusal.
func Parse(name string, data []byte) (*Manifest, error) {
	return parse(name, data, func(*loader) {})
}

// ParseFile is Parse for a file.
func ParseFile(path string) (*Manifest, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Load is ParseFile for a manifest that is to run here: it also takes ${NAME} from the environment, and makes
// the paths on this machine absolute. They need not exist.
func Load(path string) (*Manifest, error) {
	data, err := read(path)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, refuse(path, "has no absolute path: "+err.Error(), "change to a folder that exists")
	}
	absolute = "/" + realpath.Stored("/", absolute[1:]) // a shell keeps the working folder as it was typed
	return parse(path, data, func(l *loader) {
		l.m.Path = absolute
		l.resolve(filepath.Dir(absolute))
	})
}

func parse(name string, data []byte, finish func(*loader)) (*Manifest, error) {
	if !isJSON(name) && !isYAML(name) {
		return nil, refuse(name, "has an unknown extension", "name it .yaml, .yml or .json")
	}
	text, err := textfile.Read(bytes.NewReader(data), MaxBytes)
	if err != nil {
		return nil, refuse(name, err.Error(), "split it, or move shared values to defaults")
	}
	l := &loader{name: name, m: &Manifest{Path: name, Bytes: data}, faults: map[fault]*place{}, unread: map[string]bool{}}
	l.root = l.read(text)
	if l.root == nil {
		return nil, l.refusal()
	}
	withinLimits := l.flatten()
	if !withinLimits {
		return nil, l.refusal()
	}
	if checks := member(l.root, "checks"); checks != nil && len(checks.Content) > MaxChecks {
		l.fault(top("checks"), "%v", errTooWide)
		return nil, l.refusal()
	}
	l.decode(l.root, nil, reflect.ValueOf(l.m).Elem())
	if !l.unread[""] && !l.full() {
		l.validate()
		finish(l)
	}
	if err := l.refusal(); err != nil {
		return nil, err
	}
	return l.m, nil
}

// read takes only a regular file: the manifest is hashed again after the run.
func read(path string) ([]byte, error) {
	const hint = `name a manifest with --manifest, or write one with "qualify init"`
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, refuse(path, "doesn't exist", hint)
	}
	if err != nil {
		return nil, refuse(path, "can't be opened: "+errors.Unwrap(err).Error(), hint)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, refuse(path, "isn't a regular file", hint)
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err != nil {
		return nil, refuse(path, "can't be read: "+err.Error(), hint)
	}
	return data, nil
}

func refuse(name, problem, hint string) error {
	return &verdict.Refusal{Problem: plain.Line("manifest " + name + " " + problem), Hint: hint}
}
