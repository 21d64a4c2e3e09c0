package run

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/lineage/tester"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/uptime"
	"github.com/qualify/qualify/internal/verdict"
)

// A realModel is a model server that runs beside the adapter.
type realModel struct {
	log     *logFile
	weights string
	asTyped []string // each expanded argument, and then what the manifest has for it
}

// describe adds the weights to a run of the real model. Servers name a model by the argument that they got,
// and no value from the caller's environment belongs in a receipt.
func (m realModel) describe(record *oracle.Record) {
	if m.log == nil || record.Kind != plan.Chain {
		return
	}
	asTyped := strings.NewReplacer(m.asTyped...).Replace
	record.Versions["model"] = asTyped(record.Versions["model"])
	for i, call := range record.ModelCalls {
		record.ModelCalls[i].Error = asTyped(call.Error)
	}
	if m.weights != "" {
		record.Versions["model_weights"] = m.weights
	}
}

// startModel returns when the server answers, has ended, or has used up the check's timeout.
// In the last two cases the check goes on, and its chain runs say that the model gave no answer.
func (e *execution) startModel(ctx context.Context, tester *tester.Tester) (realModel, *stop) {
	typed := e.spec.Lineage.Model.Argv
	argv := e.expand(typed)
	path, err := e.lookPath(argv[0])
	if err != nil {
		return realModel{}, stopf(verdict.MissingExecutable, "the model server %s can't be run: %v", typed[0], innermost(err))
	}
	path = e.inCopy(path)
	log := e.createLog(e.spec.ModelLog())
	model := realModel{log: log}
	shared := &lockedWriter{w: log}
	for i := range argv {
		argv[i] = e.inCopy(argv[i])
		if argv[i] != typed[i] && strings.Contains(argv[i], "/") { // a path; a short value such as a port would match by chance
			model.asTyped = append(model.asTyped, argv[i], typed[i])
		}
	}
	process, err := e.streams.Start(e.box, e.command(path, argv), nil, shared, shared)
	if err != nil {
		return model, stopf(verdict.MissingExecutable, "the model server %s can't be run: %v", typed[0], innermost(err))
	}
	model.weights = e.weights(typed, argv)
	if model.weights == "" {
		e.noteLimit(receipt.LimitUnknownWeights.With(e.spec.ID))
	}
	ctx, cancel := uptime.WithTimeout(ctx, e.timeout())
	defer cancel()
	go func() {
		select {
		case code := <-process:
			if code != 0 { // with 0 it may have left the server running behind it
				cancel()
			}
		case <-ctx.Done():
		}
	}()
	tester.AwaitModel(ctx)
	return model, nil
}

type lockedWriter struct {
	sync.Mutex
	w io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.w.Write(p)
}

func isWeights(name string) bool {
	return slices.Contains([]string{".gguf", ".safetensors", ".bin", ".onnx", ".pt", ".pth"}, filepath.Ext(name))
}

// weights hashes the files that the model's arguments name, and lists the weights in folders that they name or among the inputs.
func (e *execution) weights(typed, argv []string) string {
	var found []string
	hash := func(name, path string) {
		if sum, err := digest.Path(context.TODO(), path); err == nil {
			found = append(found, name+" sha256:"+sum.SHA256)
		}
	}
	for i, path := range argv[1:] {
		if _, value, ok := strings.Cut(path, "="); ok && strings.HasPrefix(path, "-") {
			path = value
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(e.spec.Cwd, path)
		}
		hash(typed[i+1], path)
		entries, _ := os.ReadDir(path) // most arguments are no folders
		for _, entry := range entries {
			if isWeights(entry.Name()) {
				hash(typed[i+1]+"/"+entry.Name(), filepath.Join(path, entry.Name()))
			}
		}
	}
	for _, input := range e.record.Inputs {
		if isWeights(string(input.Path)) && !strings.Contains(strings.Join(found, " "), input.SHA256) {
			found = append(found, string(input.Path)+" sha256:"+input.SHA256)
		}
	}
	return strings.ToValidUTF8(strings.Join(found, ", "), "\uFFFD")
}
