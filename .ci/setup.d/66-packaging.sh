# shellcheck shell=bash
apt_install tmux man-db iproute2 openssh-client slurm-wlm munge
conda_install "$CACHE/schemas" check-jsonschema
ln -sf "$CACHE/schemas/bin/check-jsonschema" "$CACHE/bin/"
nfpm_dir=$CACHE/nfpm-$(cat packaging/nfpm-version)
[ -x "$nfpm_dir/nfpm" ] || GOBIN=$nfpm_dir go install "github.com/goreleaser/nfpm/v2/cmd/nfpm@$(cat packaging/nfpm-version)"
ln -sf "$nfpm_dir/nfpm" "$CACHE/bin/"
