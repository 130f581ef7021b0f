package nixpacks

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon/cordon/image/toolchain"
)

// maxNoted is the most packages of an ignored file that are shown.
const maxNoted = 50

// noteIgnoredConfig shows the packages that the repository's own nixpacks.toml asks for, so that
// the user can choose to add them.
func noteIgnoredConfig(request toolchain.Request) {
	for _, dir := range sorted(request.Dirs, []string{"."}) {
		for _, file := range request.Tree.Existing(dir, "nixpacks.toml", "nixpacks.json") {
			unmarshal := toml.Unmarshal
			if path.Ext(file) == ".json" {
				unmarshal = json.Unmarshal
			}
			var config struct{ Phases map[string]toolchain.Phase }
			_ = request.Tree.Parse(file, unmarshal, &config) // An ignored file may as well be malformed.
			var flags []string
			for _, phase := range config.Phases {
				asked, _ := clean(phase)
				flags = append(flags, slices.DeleteFunc(asked.NixPkgs, expressionPattern().MatchString)...)
				for _, name := range asked.AptPkgs {
					flags = append(flags, "apt:"+name)
				}
			}
			note := file + " is ignored"
			if flags = sorted(flags); len(flags) > 0 {
				note += "; to add the packages that it asks for, pass --package " + strings.Join(flags[:min(maxNoted, len(flags))], " --package ")
			}
			request.Report.Note(note)
		}
	}
}
