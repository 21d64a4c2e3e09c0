package selftest

import (
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/ping"
)

// programName makes this program play the role that its first argument names, inside a box or outside.
const programName = "qualify-self-test"

const (
	roleHold   = "hold"   // sets up a scene in a folder, until its input ends
	roleAct    = "act"    // tries every act on a scene
	roleOwn    = "own"    // tries the guarded acts on a scene that it sets up in a folder
	roleCall   = "call"   // calls a server, by network and address
	roleServe  = "serve"  // listens for a moment, by network and address
	roleEcho   = "echo"   // prints what it was given, and exits with 7
	roleKilled = "killed" // ends by a signal
	roleDaemon = "daemon" // leaves a sleeper behind, in a session of its own
	roleSleep  = "sleep"
)

func init() {
	if os.Args[0] != programName {
		return
	}
	log.SetFlags(0)
	if err := play(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func play(role string, args []string) error {
	switch role {
	case roleHold:
		return hold(args[0])
	case roleAct:
		s, err := decode[scene]([]byte(args[0]))
		if err != nil {
			return err
		}
		return emit(s.tryActs(false))
	case roleOwn:
		r, err := withScene(self(roleHold, args[0]), func(s scene) (report, error) { return s.tryActs(true), nil })
		if err != nil {
			return err
		}
		return emit(r)
	case roleCall:
		return ping.Call(args[0], args[1])
	case roleServe:
		_, err := new(ping.Servers).Start(args[0], args[1])
		return err
	case roleEcho:
		input, _ := io.ReadAll(os.Stdin)
		dir, _ := os.Getwd()
		fmt.Fprintf(os.Stderr, "%q", []string{string(input), dir, args[0], os.Getenv("ODD")})
		os.Exit(7)
	case roleKilled:
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case roleDaemon:
		sleeper := self(roleSleep)
		sleeper.Stdout = os.Stdout
		sleeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		return sleeper.Start()
	case roleSleep:
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
		time.Sleep(time.Minute)
	}
	return nil
}

func self(args ...string) *exec.Cmd {
	env := append(os.Environ(), sandbox.HelperEnv...)
	return &exec.Cmd{Path: sandbox.Self, Args: append([]string{programName}, args...), Env: env, Stderr: os.Stderr}
}

// emit prints a value as one line.
func emit(value any) error {
	data, err := json.Marshal(value)
	fmt.Printf("%s\n", data)
	return err
}

func decode[T any](data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}
