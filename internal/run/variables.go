package run

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qualify/qualify/internal/receipt"
)

// keyed hashes a text with the user's key, without which whoever holds a receipt could try guesses at a secret.
func keyed(key []byte, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// recordVariables hashes the value of each ${NAME} in the manifest.
func (r *runner) recordVariables() {
	if len(r.manifest.Variables) == 0 {
		return
	}
	key := r.userKey()
	recorded := &receipt.Variables{Key: keyed(key, ""), Values: map[string]string{}, Settings: map[string]string{}}
	isPart := r.Shard.Count > 0 || len(r.Only) > 0
	for name, value := range r.manifest.Variables {
		if key != nil {
			recorded.Values[name] = keyed(key, name+"="+value)
		}
		isPlace := filepath.IsAbs(value) || strings.Contains(value, "://")
		isSecret := credentialName.MatchString(name) || r.secrets.Mask(value) != value
		if isPart && !isPlace && !isSecret {
			recorded.Settings[name] = keyed(nil, name+"="+value)[:4]
		}
	}
	r.receipt.Variables = recorded
}

// CompareVariables lists each ${NAME} that has another value than in a receipt's run, and each that can't be compared:
// one that isn't set here, any under another user's key, and a path where the paths have moved.
func CompareVariables(recorded *receipt.Variables, moved bool) (changed, unknown []string) {
	if recorded == nil {
		return nil, nil
	}
	key := userKey()
	for _, name := range slices.Sorted(maps.Keys(recorded.Values)) {
		switch value, set := os.LookupEnv(name); {
		case keyed(key, name+"="+value) == recorded.Values[name]:
		case !set, keyed(key, "") != recorded.Key, moved && filepath.IsAbs(value):
			unknown = append(unknown, "${"+name+"}")
		default:
			changed = append(changed, "${"+name+"}")
		}
	}
	return changed, unknown
}
