package watch

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
)

// Decoy is a made-up credential that is left where thieves look.
type Decoy struct {
	// Name is a path under HOME, such as ~/.npmrc, or a variable, such as $NAME.
	Name string
	// What says what the real thing would be.
	What string
	// Readers are the programs that open the real thing in their ordinary work.
	Readers []string
	// Routine says that nearly every install reads it, so a read by an unknown process means nothing.
	Routine bool

	// layout has a %s for the secret. It is empty for an SSH key.
	layout string
}

// Decoys lists every decoy. Those that tools read name only reserved hosts, and none changes a
// setting, so git and package managers behave as they would without them.
func Decoys() []Decoy {
	ssh := []string{"ssh", "ssh-add", "ssh-keygen"}
	return []Decoy{
		{Name: "~/.ssh/id_rsa", What: "an SSH key", Readers: ssh},
		{Name: "~/.ssh/id_ed25519", What: "an SSH key", Readers: ssh},
		{
			Name: "~/.aws/credentials", What: "AWS keys", Readers: []string{"aws"},
			layout: "[production]\naws_access_key_id = AKIA4CORPEXAMPLE7DEP\naws_secret_access_key = %s\n",
		},
		{
			Name: "~/.npmrc", What: "an npm token", Routine: true,
			Readers: []string{"npm", "npx", "pnpm", "pnpx", "yarn", "bun", "corepack", "deno"},
			layout:  "//npm.corp.example/:_authToken=npm_%s\n",
		},
		{
			Name: "~/.pypirc", What: "a PyPI token", Readers: []string{"twine"},
			layout: "[corp]\nrepository = https://pypi.corp.example/\nusername = __token__\npassword = pypi-%s\n",
		},
		{Name: "~/.git-credentials", What: "a git password", Readers: []string{"git"}, layout: "https://deploy:%s@git.corp.example\n"},
		{
			Name: "~/.docker/config.json", What: "a registry login", Readers: []string{"docker", "podman"},
			layout: `{"auths":{"registry.corp.example":{"identitytoken":"%s"}}}` + "\n",
		},
		{
			Name: "~/.kube/config", What: "a Kubernetes token", Readers: []string{"kubectl", "helm"},
			layout: "apiVersion: v1\nkind: Config\nusers:\n- name: admin\n  user:\n    token: %s\n",
		},
		{Name: "~/.config/solana/id.json", What: "a wallet", layout: `"%s"` + "\n"},
		{Name: "~/.config/google-chrome/Default/Login Data", What: "a browser's passwords", layout: "SQLite format 3\x00%s"},
		{Name: "$CORP_DEPLOY_TOKEN", What: "a token in the environment", layout: "%s"},
	}
}

// File returns the decoy's path relative to HOME, and false if it is a variable.
func (d Decoy) File() (string, bool) { return strings.CutPrefix(d.Name, "~/") }

// MakeUp returns new content for the decoy, and the stretch of it that is secret.
func (d Decoy) MakeUp() (content, secret string) {
	if d.layout == "" {
		return makeUpSSHKey()
	}
	secret = randomText(36)
	return fmt.Sprintf(d.layout, secret), secret
}

// makeUpSSHKey writes OpenSSH's format around random bytes, so that ssh loads it without complaint.
func makeUpSSHKey() (content, secret string) {
	const keyType, lineLength = "ssh-ed25519", 70
	public := randomText(32)
	private := "\x00\x00\x00\x00\x00\x00\x00\x00" + sshFields(keyType, public, randomText(32)+public, "admin")
	body := base64.StdEncoding.EncodeToString([]byte("openssh-key-v1\x00" + sshFields("none", "none", "") +
		"\x00\x00\x00\x01" + sshFields(sshFields(keyType, public), private)))

	var lines []string
	for ; len(body) > lineLength; body = body[lineLength:] {
		lines = append(lines, body[:lineLength])
	}
	const fence = "-----%s OPENSSH PRIVATE KEY-----\n"
	// The fourth line holds the private half.
	return fmt.Sprintf(fence+"%s\n%s\n"+fence, "BEGIN", strings.Join(lines, "\n"), body, "END"), lines[3][8:44]
}

func sshFields(fields ...string) string {
	var packed []byte
	for _, field := range fields {
		packed = append(binary.BigEndian.AppendUint32(packed, uint32(len(field))), field...)
	}
	return string(packed)
}

func randomText(length int) string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[rand.IntN(len(alphabet))]
	}
	return string(text)
}
