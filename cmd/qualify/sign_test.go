package main

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
)

// signingKey writes a new private key, and an allowed-signers file that names it.
func signingKey(t testing.TB) (key, signers string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	testenv.Must(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	testenv.Must(t, err)
	sshPublic, err := ssh.NewPublicKey(public)
	testenv.Must(t, err)
	dir := testenv.Dir(t)
	testenv.Must(t, os.WriteFile(dir+"/key", pem.EncodeToMemory(block), 0o600))
	testenv.Write(t, dir, map[string]string{"signers": "release@example.test " + string(ssh.MarshalAuthorizedKey(sshPublic))})
	return dir + "/key", dir + "/signers"
}

func sshKeygenAccepts(dir, signers string) bool {
	cmd := exec.Command("sh", "-c", `ssh-keygen -Y verify -f "$0" -I release@example.test -n qualify -s SHA256SUMS.sig <SHA256SUMS`, signers)
	cmd.Dir = dir
	return cmd.Run() == nil
}

func TestSigners(t *testing.T) {
	t.Parallel()
	key, signers := signingKey(t)
	otherKey, others := signingKey(t)
	dir := project(t, nil, passingCheck)
	signed := runManifest(t, dir, "--sign-key", key).exits(0).dir
	qualify(t, "/", "verify", signed, "--signers", signers).exits(0, "by release@example.test")
	qualify(t, "/", "verify", signed).exits(0, "give --signers")
	qualify(t, "/", "verify", signed, "--signers", others).exits(1, "don't allow")
	qualify(t, "/", "verify", signed, "--signers", os.DevNull).exits(1, "don't allow")
	qualify(t, "/", "verify", signed, "--signers", "").exits(2)
	qualify(t, "/", "verify", signed, "--signers", key).exits(2, "line 1")
	qualify(t, "/", "verify", runManifest(t, dir).dir, "--signers", signers).exits(1, "is not signed")

	// What the folder itself can't contradict, the signature does.
	forged := forge(t, signed, func(r *receipt.Receipt) { r.SourceSnapshots[0].Revision = strings.Repeat("0", 40) }, nil)
	qualify(t, "/", "verify", forged, "--signers", signers).exits(1, "SHA256SUMS.sig")
	testenv.Need(t, "ssh-keygen")
	shell(t, forged, "rm SHA256SUMS.sig; ssh-keygen -q -Y sign -n qualify -f "+otherKey+" SHA256SUMS")
	qualify(t, "/", "verify", forged, "--signers", others).exits(1, "but the receipt names")

	// A receipt can be signed afterwards, in the right namespace.
	for namespace, code := range map[string]int{"qualify": 0, "git": 1} {
		later := runManifest(t, dir).dir
		shell(t, later, "ssh-keygen -q -Y sign -n "+namespace+" -f "+key+" SHA256SUMS")
		qualify(t, "/", "verify", later, "--signers", signers).exits(code)
	}
}

func TestUnusableKeysAreRefusedBeforeTheChecks(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "ssh-keygen")
	dir, keys := project(t, nil, passingCheck), testenv.Dir(t)
	shell(t, keys, "ssh-keygen -q -t ed25519 -a 1 -N secret -f locked; echo text >text")
	for name, says := range map[string]string{"absent": "no such file", "text": "neither", "locked": "passphrase", "locked.pub": "ssh-agent", ".": "directory"} {
		runManifest(t, dir, "--sign-key", filepath.Join(keys, name), "SSH_AUTH_SOCK=").refused("signing key", says)
	}
}

// Keys of each type, from a file and from a real agent, and each option of the signers, judged as OpenSSH does.
func TestSignaturesAgreeWithOpenSSH(t *testing.T) {
	t.Parallel()
	dir, keys := project(t, nil, passingCheck), testenv.Dir(t)
	socket := filepath.Join(visibleDir(t), "agent")
	agent := exec.Command(testenv.Need(t, "ssh-agent"), "-D", "-a", socket)
	testenv.Must(t, agent.Start())
	t.Cleanup(func() { _ = agent.Process.Kill(); _ = agent.Wait() })
	eventually(t, "the agent listens", func() bool { _, err := os.Stat(socket); return err == nil })
	shell(t, keys, `for k in ed25519 ca; do ssh-keygen -q -t ed25519 -N '' -f $k; done; ssh-keygen -q -t ecdsa -N '' -f ecdsa
		ssh-keygen -q -t rsa -b 2048 -N '' -f rsa
		ssh-keygen -q -s ca -I id -n release@example.test ed25519.pub
		SSH_AUTH_SOCK=`+socket+` ssh-add -q ed25519 rsa; cp ed25519 locked; ssh-keygen -q -p -a 1 -N secret -f locked`)
	runManifest(t, dir, "--sign-key", keys+"/ecdsa.pub", "SSH_AUTH_SOCK="+socket).refused("doesn't hold it")
	signed := map[string]string{}
	for _, key := range []string{"ed25519", "ecdsa", "rsa", "rsa.pub", "locked", "ed25519-cert.pub"} {
		signed[key] = runManifest(t, dir, "--sign-key", keys+"/"+key, "SSH_AUTH_SOCK="+socket).exits(0).dir
	}
	for _, c := range []struct {
		key, line, public string
		want              bool
	}{
		{"ecdsa", "release@example.test", "ecdsa", true},
		{"rsa", "release@example.test", "rsa", true},
		{"rsa.pub", "release@example.test", "rsa", true},
		{"locked", "release@example.test", "ed25519", true},
		{"ed25519", "# comment\n\n\"a b,*@example.test\"\t", "ed25519", true},
		{"ed25519", `* namespaces="git,qual*"`, "ed25519", true},
		{"ed25519", `* namespaces="git"`, "ed25519", false},
		{"ed25519", `* namespaces="*,!qualify"`, "ed25519", false},
		{"ed25519", `* valid-after="20000101",valid-before="29990101Z"`, "ed25519", true},
		{"ed25519", `* valid-before="200001011200"`, "ed25519", false},
		{"ed25519", `* valid-after="29990101"`, "ed25519", false},
		{"ed25519", `* cert-authority`, "ed25519", false},
		{"ed25519-cert.pub", `*@example.test cert-authority`, "ca", true},
		{"ed25519-cert.pub", `*@other.test cert-authority`, "ca", false},
		{"ed25519-cert.pub", `* cert-authority`, "rsa", false},
		{"ed25519-cert.pub", `*`, "ca", false},
	} {
		testenv.Write(t, keys, map[string]string{"signers": c.line + " " + testenv.Read(t, keys, c.public+".pub")})
		ours := qualify(t, "/", "verify", signed[c.key], "--signers", keys+"/signers")
		if theirs := sshKeygenAccepts(signed[c.key], keys+"/signers"); theirs != c.want || (ours.code == 0) != c.want || ours.code == 2 {
			t.Errorf("%+v: ssh-keygen says %v, and qualify %d: %s", c, theirs, ours.code, ours.stderr)
		}
	}
}

// Whatever a check leaves in the folder, it is sealed, and other tools accept it after a trip through an archive.
func TestFolderVerifiesWithoutQualify(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"ssh-keygen", "sha256sum", "zip", "unzip", "tar"} {
		testenv.Need(t, tool)
	}
	key, signers := signingKey(t)
	victim := filepath.Join(visibleDir(t), "victim")
	testenv.Must(t, os.WriteFile(victim, []byte("mine"), 0o644))
	const litter = `cd $OUT; for name in ' lead' '*star' 'back\slash' é; do echo x >"./$name"; done
		mkdir -p shut/in empty report.html/x; echo x >shut/in/file; chmod 0 shut/in/file shut/in shut report.html/x
		ln -s $VICTIM receipt.json; ln -s $VICTIM SHA256SUMS; ln -s $VICTIM .qualify-sealing; ln -s / root; mkfifo SHA256SUMS.sig pipe`
	// zip can't hold every name, so these go through tar only.
	const names = `; echo x >./-; echo x >"$(printf 'new\nline')"; echo x >"$(printf 'return\r')"; echo x >"$(printf 'latin\351')"`
	for trip, script := range map[string]string{
		`zip -qr ../a.zip .; cd ..; unzip -q a.zip -d moved`:              litter,
		`tar -czf ../a.tgz .; cd ..; mkdir moved; tar -xf a.tgz -C moved`: litter + names,
	} {
		o := runManifest(t, project(t, nil, scriptCheck("litter", "exit_code_only: true, env: {VICTIM: "+victim+"}", script)), "--sign-key", key)
		o.exits(0, "Removed from the output folder")
		shell(t, o.dir, trip)
		for _, dir := range []string{o.dir, o.dir + "/../moved"} {
			shell(t, dir, "sha256sum -c --strict --quiet SHA256SUMS </dev/null")
			if !sshKeygenAccepts(dir, signers) {
				t.Errorf("%s: ssh-keygen refuses the signature", trip)
			}
			qualify(t, "/", "verify", dir, "--signers", signers).exits(0)
		}
	}
	if testenv.Read(t, victim) != "mine" {
		t.Error("the seal was written through a link")
	}
}
