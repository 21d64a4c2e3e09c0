package run

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/qualify/qualify/internal/lineage/oracle"
	"github.com/qualify/qualify/internal/lineage/plan"
	"github.com/qualify/qualify/internal/lineage/tester"
	"github.com/qualify/qualify/internal/lineage/wire"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/sandbox"
)

// A service is the system of a lineage check that has no adapter.
type service struct {
	*wire.Service
	tester  *tester.Tester
	driving sync.WaitGroup
}

func (e *execution) startProxies(p *plan.Plan, t *tester.Tester) error {
	listening, err := wire.Listen(e.spec.Lineage.Entry, p, t, e.box)
	if err != nil {
		return err
	}
	t.Watch = listening.Watch
	e.service = &service{Service: listening, tester: t}
	return nil
}

// close returns the records of the runs that started, and why the others didn't.
func (s *service) close() (records []*oracle.Record, stopped string) {
	s.driving.Wait()
	records, stopped = s.tester.Close("")
	return s.Close(records), stopped
}

// driveService takes a system that is a service through the lineage runs, and then ends it. What it returns delivers
// the command's exit code once that is done.
func (e *execution) driveService(running context.Context, command sandbox.Process) sandbox.Process {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(running))
	context.AfterFunc(running, func() { cancel(errors.New("the check timed out or was interrupted")) })
	exited := make(chan int, 1)
	go func() {
		code := <-command
		if code != 0 { // with 0 it may have left the servers running behind it
			cancel(fmt.Errorf("the command %s", adapterExit(&receipt.Check{ExitCode: &code})))
		}
		exited <- code
	}()
	done := make(chan int, 1)
	e.service.driving.Go(func() {
		e.service.Drive(ctx, e.timeout()/2)
		done <- e.kill(exited)
	})
	return done
}
