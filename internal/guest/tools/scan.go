package tools

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/cordon/cordon/inspect/scan"
	"github.com/cordon/cordon/policy"
)

func init() { register("scan", scanRepository) }

// scanRepository prints a scan.Result. Its one option is "all-refs".
func scanRepository(args []string) error {
	read := scan.Folder
	if slices.Contains(args, "all-refs") {
		read = scan.AllRefs
	}
	result, err := read(policy.RepoDir)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}
