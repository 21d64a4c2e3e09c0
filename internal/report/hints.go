package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/verdict"
)

const (
	elsewhere       = `run it on a machine that has this`
	mendHop         = `mend the hop or guard that the failed finding names`
	mendAdapter     = `supply the evidence that the inconclusive finding names`
	raiseTimeout    = `raise "timeout" (at most $MAX_TIMEOUT)`
	declareEvidence = `declare "junit", "json_evidence" or "artifacts"`
	tryAgain        = `"qualify try $ID" runs it again on your working tree, and names anything hidden that it looks for`
	outputIsAbove   = `its output is above; it ran with an empty HOME, few variables and network $MODE`
	giveMap         = `put it in place, or say where this machine has it with --map OLD=NEW`
	seeDifferences  = `see what differs from the earlier receipt; an unpacked archive has no .git, and no untracked files`
	recordsAfterRun = `; after "qualify run", the folder $ID_lineage has each run's record`
)

// nextSteps are the hints by reason. $ID and $MODE stand for the check's id and network.
var nextSteps = map[verdict.Reason]string{
	verdict.DependencyNotPassed:       `get the checks under "needs" to pass first`,
	verdict.UnmetRequirement:          elsewhere + `; "qualify doctor" lists all that is missing here`,
	verdict.MissingInput:              `put it in place before the run, or correct "inputs" or "cwd"; nothing is downloaded or made up`,
	verdict.MissingExecutable:         `install it before the run, or correct "argv" or the PATH in "env"`,
	verdict.Interrupted:               `run again; with --rerun and this receipt's folder, the passes carry over`,
	verdict.CleanupFailed:             `make the check wait for the processes that it starts`,
	verdict.SourceModified:            `make it write below {output} or to an untracked file, or commit what it generates; your files are unchanged`,
	verdict.SourceShadowed:            `remove that copy, install the project again (in Python, as editable), or put the pinned folder first with PYTHONPATH, LD_LIBRARY_PATH or LDFLAGS in "env"`,
	verdict.UnpinnedCodeLoaded:        `leave the pinned code as it is while the check runs, and write variants of it to other files`,
	verdict.LineageViolation:          mendHop + `; the folder $ID_lineage has each run's record`,
	verdict.ParityMismatch:            `rebuild the side that is out of date; if rounding explains the difference, set "tolerance"`,
	verdict.LineageInconclusive:       mendAdapter + `; the folder $ID_lineage has each run's record`,
	verdict.MissingPreinstalledModule: `install it in the check's environment before the run, or name its folder in "env" (PYTHONPATH, NODE_PATH)`,
	verdict.BrokenRequirements:        "a fresh installation would stop at that file: mend it, or have its tool write the lock file anew, and commit it",
	verdict.ForbiddenVersion:          "install a version that the project allows, or commit a requirement or lock file that allows this one",
	verdict.UndeclaredPackage:         "a fresh installation would lack it: add it to the project's requirements (or, if it is the project's own, to the wheel), or stop importing it",
	verdict.StaleInstallation:         "install the project again; uninstall it under an earlier name, and remove an .egg-info that stays behind",
	verdict.AlteredPackage:            "uninstall that package and install it again (with uv, after \"uv cache clean\"); to keep the change, build a wheel that has it",
	verdict.TimedOut:                  raiseTimeout + `, or see where it hangs with "qualify try $ID"`,
	verdict.ReportedTestFailures:      tryAgain,
	verdict.NonzeroExit:               tryAgain,
	verdict.UnreportedFailures: `a script ends with its last command's exit code: start it with "set -e", or give each suite a check of its own; ` +
		`retry with the runner's own plugin, and give a run that is meant to fail a check with "exit_codes"`,
	verdict.MissingOrInvalidEvidence: `the check itself must write each declared file below {output}: a report from a run of all its tests, or JSON with "status": "passed"`,
	verdict.SecretInOutput:           `keep the value out of the files below {output}; if it is no secret, give it in "env" rather than in "pass_env"`,
	verdict.NoPassingExecutedTests:   `select tests that run here: a skipped test is no evidence`,
	verdict.EndNotShown:              `run Maven without -q and leave its output unredirected, or let Surefire fork`,
	verdict.TooFewTests:              `find out which tests are skipped or no longer collected, or lower "min_tests"`,
	verdict.TooManySkipped:           `give the skipped tests what they lack, with "inputs" or "env"; if they are meant to skip, set "max_skipped"`,
	verdict.LoadNotObserved: `make the check load the pinned code, or build it in a check with "produces" that this one needs; ` +
		`if it means to test other files, name them under "loads", or say "loads: []"`,
	verdict.NoEvidence: declareEvidence + `, or say "exit_code_only: true"`,
}

// remedies are the hints by code, which take the place of a reason's.
var remedies = map[receipt.HintCode]string{
	receipt.HintOfflineCache:  `nothing is downloaded: fill the tool's cache before the run, and point to it in "env" unless the check's HOME holds it`,
	receipt.HintNoOverlay:     `this sandbox lacks throwaway overlays, so a "scratch" folder or /tmp may be read-only: if a write was refused, send it to {output} or $TMPDIR, or see "qualify doctor"`,
	receipt.HintReadOnlyHost:  `the host is read-only: write below {output}, or list the folder under "scratch", where writes are thrown away`,
	receipt.HintNoInternet:    `no "network" mode leads off this machine: fetch what it needs before the run, and name that under "inputs"`,
	receipt.HintForeignGroup:  `only files of your own user and primary group are writable in the sandbox: start qualify as "sg GROUP -c qualify", or write below {output}`,
	receipt.HintNoSpace:       `there was no space left: make room on the disks of {output} and of the temporary folder`,
	receipt.HintCrossDevice:   `the sources, /tmp and {output} are separate file systems, and a source's folders can't be renamed: copy, or use "mv"`,
	receipt.HintHostServer:    `the host's servers can't be reached: start the server inside the check, and wait until it answers`,
	receipt.HintNoNesting:     `it tried to make a mount or a namespace, as bubblewrap and containers do, and a sandbox can't be nested in this one: turn the inner one off, or leave those tests out`,
	receipt.Hint32Bit:         `the sandbox kills a 32-bit program, as it could not filter its system calls: build it for 64 bits, or run it under an emulator such as qemu-i386`,
	receipt.HintNeedsLoopback: `deny_all refuses every IP socket: if the check's processes talk to each other or to a server that it starts, set "network: loopback"`,
	receipt.HintNeedsLab:      `to build links, routes and filters, set "network: lab"`,
	receipt.HintRunBit:        `checks get the run bits of the revision, and this work tree has others: if a script must be executable, run "git update-index --chmod=+x FILE" and commit`,
	receipt.HintNeedsScratch:  `the check ran in a copy that only links to installed folders, such as node_modules: if a write to one in the work tree was refused, list it under "scratch"`,
	receipt.HintPortTaken:     `this sandbox shares the host's ports, and that one is taken: let the server pick a free port, or stop the host's`,
	receipt.HintNoQueues:      `without user namespaces there are no POSIX message queues: leave those tests out, or see "qualify doctor" for how to allow them`,
	receipt.HintInterrupted:   `without user namespaces, a signal can interrupt calls such as chmod and connect: install its handler with SA_RESTART (Python: signal.siginterrupt), or see "qualify doctor"`,
	receipt.HintNeedsReadOnly: `the files that other checks left in {output} are read-only: copy one to change it, or write to another name`,
}

// hiddenHint names what a check couldn't see, and the line that would show it.
func hiddenHint(paths []receipt.HiddenPath) string {
	var lines []string
	for _, hidden := range paths {
		value := string(hidden.Value)
		if strings.ContainsAny(value, ",:#[]{}&*!|>'\"%@` ") {
			value = strconv.Quote(value)
		}
		remedy := fmt.Sprintf("add to the check: %s: [%s]", hidden.Key, value)
		switch hidden.Key {
		case "reads":
			remedy = fmt.Sprintf(`add %s to its "reads"`, value)
		case "hides":
			remedy = `its "reads" leave that out; if a wheel or another build stands in for it, that build lacks a file`
		case "git":
			remedy = `add .git to its "reads", or give the program what it asks git for`
		case "edited":
			remedy = "it differs from the revision, so commit or restore it"
		case "produces":
			remedy = fmt.Sprintf("build it in a check with produces: [%s] that this one needs, or take it as it is with inputs: [%[1]s]", value)
		}
		if hidden.NeedsHome {
			remedy += ", and pass_env: [HOME]"
		}
		lines = append(lines, fmt.Sprintf("%s is hidden from it; %s", hidden.Path, remedy))
	}
	return strings.Join(lines, "\n")
}

// BringHint names the folders of packages that a repeat lacks. It is empty for none.
func BringHint(folders []string) string {
	if len(folders) == 0 {
		return ""
	}
	return "nothing is downloaded: bring the packages that the first run had in " + strings.Join(folders, " and ") +
		"; say where they are with the manifest's variable, or with --map OLD=NEW and OLD as the manifest spells it"
}

// Steps replace the hints that would send a command's user back to that command, or to a receipt that it doesn't write.
type Steps map[verdict.Reason]string

// The steps of "try", "run --repeat" and "doctor".
var (
	TrialSteps = Steps{
		verdict.Interrupted:          ``,
		verdict.TimedOut:             raiseTimeout,
		verdict.ReportedTestFailures: outputIsAbove,
		verdict.NonzeroExit:          outputIsAbove,
		verdict.LineageViolation:     mendHop + recordsAfterRun,
		verdict.LineageInconclusive:  mendAdapter + recordsAfterRun,
	}
	RepeatSteps = Steps{
		verdict.MissingInput:         giveMap,
		verdict.MissingExecutable:    giveMap,
		verdict.Interrupted:          `run again`,
		verdict.TooFewTests:          `the differences name the tests that no longer ran: bring the files that the archive left out, or what the skipped tests lack`,
		verdict.TimedOut:             `the limit is the manifest's; see in its logs where it stopped, or give it the machine with --jobs 1`,
		verdict.ReportedTestFailures: seeDifferences,
		verdict.NonzeroExit:          seeDifferences,
	}
	DoctorSteps = Steps{verdict.UnmetRequirement: elsewhere}
)

// Hint words the next step for a check, by its reason and its hint's code.
func Hint(m *manifest.Manifest, c *receipt.Check, steps Steps) string {
	if c.Reason == verdict.NoEvidence && !manifest.AllowsExitCodeOnly(c.Layer) {
		return declareEvidence
	}
	if len(c.Hidden) > 0 {
		return hiddenHint(c.Hidden)
	}
	step, replaced := steps[c.Reason]
	if !replaced {
		step = nextSteps[c.Reason]
	}
	gaps := strings.NewReplacer("$ID", c.ID, "$MODE", string(c.Network), "$MAX_TIMEOUT", strconv.Itoa(m.Dialect.MaxTimeout))
	return gaps.Replace(cmp.Or(remedies[c.HintCode], step))
}
