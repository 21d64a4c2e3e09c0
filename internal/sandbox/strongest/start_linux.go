package strongest

import (
	"os"

	"github.com/qualify/qualify/internal/sandbox"
	"github.com/qualify/qualify/internal/sandbox/confine"
	"github.com/qualify/qualify/internal/sandbox/keeper"
	"github.com/qualify/qualify/internal/sandbox/namespaces"
	"github.com/qualify/qualify/internal/verdict"
)

func start(dir string, files sandbox.Files) (sandbox.Backend, error) {
	if _, err := os.Readlink(sandbox.Self); err != nil {
		return nil, &verdict.Refusal{Problem: "no sandbox can be set up here, as /proc is missing or covered",
			Hint: `mount it ("mount -t proc proc /proc"); no check runs without a sandbox`}
	}
	abi := confine.LandlockABI()
	b, err := namespaces.New(dir, files, abi)
	if err == nil {
		return b, nil
	}
	why := diagnose(err, readSetting)
	return keeper.NewLandlock(dir, files, abi, why.cause, why.remedy)
}
