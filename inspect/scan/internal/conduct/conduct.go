// Package conduct says what a command or a program appears to do, by reading it.
package conduct

import "slices"

// Sign is something worrying that code does. Greater is worse.
type Sign int

// The signs.
const (
	None Sign = iota
	Downloads
	RunsDownload
	RunsEncoded
)

func (s Sign) String() string {
	return [...]string{"", "uses the network", "runs what it downloads", "runs encoded text"}[s]
}

// Conduct is what one command or program does.
type Conduct struct {
	Sign Sign
	// Offset is where in a program the sign is.
	Offset int
	// Runs holds the paths that it runs or loads, as it spells them.
	Runs []string
	// Scripts holds the names of the package.json scripts that it runs.
	Scripts []string
}

func (c *Conduct) note(sign Sign, offset int) {
	if sign > c.Sign {
		c.Sign, c.Offset = sign, offset
	}
}

func (c *Conduct) merge(other Conduct) {
	c.note(other.Sign, 0)
	c.Runs = append(c.Runs, other.Runs...)
	c.Scripts = append(c.Scripts, other.Scripts...)
}

func oneOf(word string, words ...string) bool { return slices.Contains(words, word) }
