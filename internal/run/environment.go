package run

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/qualify/qualify/internal/loaded"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/uptime"
	"github.com/qualify/qualify/internal/verdict"
)

const inventoryTimeout = time.Minute

// startInventory records the environment, beside the command if neither can see what the other does. The command is
// to run under the returned context, which ends if the inventory fails. wait says why it did.
func (e *execution) startInventory(ctx context.Context) (running context.Context, wait func() *stop) {
	// Files that the check was given may be on Python's path, and it can replace them.
	beside := len(e.output.given) == 0 && e.sandbox.Info().Overlays
	running, cancel := context.WithCancel(ctx)
	wait = sync.OnceValue(func() *stop {
		stopped := e.recordEnvironment(ctx, beside)
		if stopped != nil {
			cancel()
		}
		return stopped
	})
	if beside {
		go wait()
	} else {
		wait()
	}
	return running, wait
}

// recordEnvironment puts what control_python has installed into the check's record.
func (e *execution) recordEnvironment(ctx context.Context, beside bool) *stop {
	env, err := e.inventory(ctx, beside)
	switch {
	case err != nil && ctx.Err() != nil:
		return interruptedDuring
	case err != nil:
		text := strings.TrimSpace(err.Error())
		return stopf(verdict.UnmetRequirement, "its control_python must be Python 3.8 or later, and able to list what is installed: %s",
			text[strings.LastIndexByte(text, '\n')+1:])
	case env == nil:
		return nil
	case env.ConflictsUnknown:
		e.noteLimit(receipt.LimitConflictsUnknown.With(e.spec.ControlPython))
	case len(env.Conflicts) > 0:
		e.noteLimit(receipt.LimitUnmetRequirements.With(plain.List(env.Conflicts)))
	}
	e.record.Environment = &env.Environment
	e.falseMarkers = env.FalseMarkers
	e.record.BrokenRequirements = append(e.record.BrokenRequirements, env.Broken...)
	return nil
}

// inventory asks each interpreter once for each way in which checks set its search path. It is nil without one.
func (e *execution) inventory(ctx context.Context, beside bool) (*loaded.Inventory, error) {
	if e.spec.ControlPython == "" {
		return nil, nil
	}
	helper := e.newExecution(e.position)
	var err error
	helper.path, err = helper.lookPath(e.spec.ControlPython)
	if err != nil {
		return nil, err
	}
	key := [...]string{helper.path, helper.env["PYTHONPATH"], helper.env["PYTHONHOME"], helper.env["PYTHONUSERBASE"], helper.env["HOME"], e.spec.Cwd, fmt.Sprint(e.view.Tools, e.view.Reads)}
	once, _ := e.inventories.LoadOrStore(key, sync.OnceValues(func() (*loaded.Inventory, error) { return helper.takeInventory(ctx, beside) }))
	return once.(func() (*loaded.Inventory, error))()
}

// takeInventory uses a box of its own, so that it leaves no trace in the check's.
func (e *execution) takeInventory(ctx context.Context, beside bool) (_ *loaded.Inventory, err error) {
	spec := e.boxSpec()
	spec.Network = receipt.DenyAll
	spec.Output = ""
	if !beside {
		spec.Visible = append(spec.Visible, e.output.dir)
	}
	e.box, err = e.sandbox.Open(spec)
	if err != nil {
		return nil, err
	}
	defer e.box.Close()
	e.addBoxEnv()
	ctx, cancel := uptime.WithTimeout(ctx, inventoryTimeout)
	defer cancel()
	output, err := sandbox.Output(ctx, e.box, e.command(e.path, []string{e.path, "-"}), strings.NewReader(loaded.InventoryScript))
	if err != nil {
		return nil, err
	}
	return loaded.ReadInventory(output)
}
