package bundle

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/qualify/qualify/internal/digest"
	"github.com/qualify/qualify/internal/manifest"
	"github.com/qualify/qualify/internal/receipt"
	"github.com/qualify/qualify/internal/testenv"
)

func TestAFailedSealLeavesNothingOfItself(t *testing.T) {
	m := &manifest.Manifest{Dialect: manifest.Dialects()[0]}
	for name, page := range map[string]Page{
		"the page": func(io.Writer, *receipt.Receipt, string) error { return errors.New("no space left") },
		// The sums come after the page and the receipt's draft.
		"the sums": func(_ io.Writer, _ *receipt.Receipt, dir string) error {
			return os.Mkdir(dir+"/"+manifest.SumsFile, 0o755)
		},
	} {
		dir := testenv.Dir(t)
		testenv.Write(t, dir, map[string]string{"log": "kept"})
		file, err := Seal(dir, &receipt.Receipt{}, m, page, nil)
		if left, _ := os.ReadDir(dir); err == nil || file.Path != "" || len(left) != 1 {
			t.Errorf("%s: %v, %v, and the folder holds %v", name, file, err, left)
		}
	}
}

func TestEncodeEqualsTheEncoder(t *testing.T) {
	name := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", `"`, `\`, "\n", "\xff", "é", "\u2028", "}", strings.Repeat("long/", 60)}), 1, 4),
		func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		r := &receipt.Receipt{Scope: name.Draw(t, "scope"), Checks: make([]receipt.Check, rapid.IntRange(0, 50).Draw(t, "checks"))}
		for _, names := range rapid.SliceOfN(rapid.SliceOfDistinct(name, rapid.ID), 0, 3).Draw(t, "sources") {
			s := receipt.Snapshot{Root: "root"}
			for _, name := range names {
				kind := rapid.SampledFrom([]string{"", receipt.Link}).Draw(t, "kind")
				s.Files = append(s.Files, receipt.SourceFile{Name: name, FileSum: receipt.FileSum{Sum: digest.Bytes([]byte(name)), Kind: kind}})
			}
			r.SourceSnapshots = append(r.SourceSnapshots, s)
		}
		var text bytes.Buffer
		encoded, err := json.Marshal(r, Encoding())
		err = errors.Join(err, encode(&text, r))
		got, want := jsontext.Value(text.Bytes()), jsontext.Value(encoded)
		if err = errors.Join(err, got.Canonicalize(), want.Canonicalize()); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%v\n%s\n%s", err, got, want)
		}
	})
}

func TestEachPinnedFileIsOneLine(t *testing.T) {
	const count = 2000 // many times the encoder's buffer
	var files receipt.SourceFiles
	for i := range count {
		files = append(files, receipt.SourceFile{Name: strings.Repeat("f", 1+i%97), FileSum: receipt.FileSum{Sum: digest.Bytes(nil)}})
	}
	var text strings.Builder
	err := encode(&text, &receipt.Receipt{SourceSnapshots: []receipt.Snapshot{{Files: files}}})
	entry := `f": {"sha256": "` + digest.Bytes(nil).SHA256 + `", "size": 0}`
	if found := strings.Count(text.String(), entry); err != nil || found != count {
		t.Errorf("%d entries are on one line, %v:\n%.600s", found, err, text.String())
	}
}

func TestSumsKeepEveryName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		segment := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", " ", "*", `\`, "n", "\n", "\r", "-", "\xff", "é", "a.", "\t"}), 1, 5),
			func(parts []string) string { return strings.Join(parts, "") })
		want := map[string]string{}
		var files []receipt.File
		for _, segments := range rapid.SliceOf(rapid.SliceOfN(segment, 1, 3)).Draw(t, "names") {
			if name := strings.Join(segments, "/"); want[name] == "" {
				files = append(files, receipt.File{Path: receipt.Name(name), Sum: digest.Bytes([]byte(name))})
				want[name] = digest.Bytes([]byte(name)).SHA256
			}
		}
		if got, err := parseSums(string(formatSums(files))); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q, %v", got, err)
		}
	})
}

func FuzzSums(f *testing.F) {
	sum := digest.Bytes(nil).SHA256
	for _, name := range []string{"a", "../a", "/a", "a/../../b", "./a", `a\nb`, ""} {
		f.Add(sum + "  " + name + "\n")
		f.Add(`\` + sum + " *" + name + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		sums, _ := parseSums(text)
		for name := range sums {
			if segments := strings.Split(name, "/"); slices.Contains(segments, "..") || slices.Contains(segments, "") {
				t.Errorf("%q leads out of the folder", name)
			}
		}
	})
}

func signersLine(t testing.TB) (ssh.PublicKey, string) {
	key, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	testenv.Must(t, err)
	return key, `# who may sign` + "\n" + `ops@example.test namespaces="qualify" ` + string(ssh.MarshalAuthorizedKey(key))
}

func TestSignersAsPeopleSaveThem(t *testing.T) {
	key, text := signersLine(t)
	dir := testenv.Dir(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	testenv.Must(t, err)
	for _, saved := range []string{text, "\ufeff" + text, utf16, strings.TrimSpace(text),
		strings.ReplaceAll(text, "\n", "  \r\n\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.ReplaceAll(text, " ", "\t")} {
		testenv.Write(t, dir, map[string]string{"signers": saved})
		signers, err := LoadSigners(dir + "/signers")
		if name, _ := signers.Name(key); name != "ops@example.test" {
			t.Errorf("%q: %q, %v", saved, name, err)
		}
	}
	for wrong, says := range map[string]string{
		strings.Replace(text, "namespaces", "namespace", 1):                  "no option",
		strings.Replace(text, `namespaces="qualify"`, `valid-before="9"`, 1): "isn't a time",
		string(ssh.MarshalAuthorizedKey(key)):                                "no public key after a name",
	} {
		if _, err := parseSigners([]byte(wrong)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: %v", wrong, err)
		}
	}
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	public, _ := signersLine(t)
	block, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
	testenv.Must(t, err)
	dir, text := testenv.Dir(t), string(pem.EncodeToMemory(block))
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	testenv.Must(t, err)
	for _, saved := range []string{"\ufeff" + text, utf16, strings.TrimSpace(text), strings.ReplaceAll(text, "\n", " \r\n"), strings.ReplaceAll(text, "\n", "\r")} {
		testenv.Write(t, dir, map[string]string{"key": saved})
		if signer, err := LoadSigner(dir + "/key"); err != nil || signer.fingerprint() != Fingerprint(public) {
			t.Errorf("%.50q: %v", saved, err)
		}
	}
}

func FuzzSigners(f *testing.F) {
	key, text := signersLine(f)
	f.Add([]byte(text))
	f.Fuzz(func(t *testing.T, data []byte) {
		signers, err := parseSigners(data)
		if _, allowed := signers.Name(key); err != nil && allowed {
			t.Error("a file that is refused allows a key")
		}
	})
}

func TestTheMostChecksCanBeRead(t *testing.T) {
	dir, m := testenv.Dir(t), &manifest.Manifest{Dialect: manifest.Dialects()[0]}
	r := &receipt.Receipt{Schema: m.Dialect.ReceiptSchema, Checks: make([]receipt.Check, manifest.MaxChecks)}
	_, err := Seal(dir, r, m, func(io.Writer, *receipt.Receipt, string) error { return nil }, nil)
	testenv.Must(t, err)
	if f, err := Read(dir); err != nil || len(f.Checks) != manifest.MaxChecks {
		t.Error(err)
	}
}

func TestHugeSumsCostNoMemory(t *testing.T) {
	dir, m := testenv.Dir(t), &manifest.Manifest{Dialect: manifest.Dialects()[0]}
	_, err := Seal(dir, &receipt.Receipt{Schema: m.Dialect.ReceiptSchema}, m, func(io.Writer, *receipt.Receipt, string) error { return nil }, nil)
	testenv.Must(t, err)
	testenv.Must(t, os.Truncate(dir+"/"+manifest.SumsFile, 256<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	v, err := Verify(dir)
	runtime.ReadMemStats(&after)
	testenv.Must(t, err)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 64<<20 || !strings.Contains(v.Faults[0], "isn't a hash and a name") {
		t.Errorf("%d bytes, %v", allocated, v.Faults)
	}
}

func TestReadRefuses(t *testing.T) {
	dir, sum := testenv.Dir(t), `{"sha256": "`+digest.Bytes(nil).SHA256+`"}`
	for text, says := range map[string]string{
		`{"source_snapshots": [{"files": {"a": ` + sum + `, "b": ` + sum + `, "a": ` + sum + `}}]}`: "duplicate",
		`{"source_snapshots": [{"files": {"a": {"sha256": "` + strings.Repeat(`\"`, 64) + `"}}}]}`:  "no SHA-256",
		`{"source_snapshots": [{"files": {}, "root": "", "root": ""}]}`:                             "duplicate",
		`{"schema": "qualify.receipt.v2"}`:                                                          "this version of qualify reads",
	} {
		testenv.Write(t, dir, map[string]string{"receipt.json": text})
		if _, err := Read(dir); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.80s: %v", text, err)
		}
	}
	testenv.Must(t, os.Truncate(dir+"/receipt.json", maxRecordBytes+1))
	if _, err := Read(dir); err == nil || !strings.Contains(err.Error(), "limit of 4096 MiB") {
		t.Error(err)
	}
}
