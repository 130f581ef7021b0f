package ecosystem

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// uvNeeds is what uv.lock records of a package's own dependencies.
type uvNeeds struct {
	Name         string
	Dependencies []uvDependency
	Optional     map[string][]uvDependency `json:"optional-dependencies"`
}

type uvDependency struct {
	Name, Marker string
	Extra        []string
}

// readComputed takes from uv's lockfile the dependencies that a manifest would have to run to tell.
func (n *pythonNeeds) readComputed(local *pythonPackage) error {
	if local.computed == "" || path.Base(n.lock) != "uv.lock" {
		return nil
	}
	if n.locked == nil {
		var lock struct{ Package []uvNeeds }
		if err := n.files.Parse(n.lock, unmarshalTOMLAsJSON, &lock); err != nil {
			return err
		}
		n.locked = map[string]uvNeeds{}
		for _, locked := range lock.Package {
			n.locked[pythonName(locked.Name)] = locked
		}
	}
	locked, found := n.locked[local.name]
	if !found {
		return nil
	}
	local.computed = ""
	errs := []error{local.add("", uvRequirements(locked.Dependencies)...)}
	for _, extra := range slices.Sorted(maps.Keys(locked.Optional)) {
		errs = append(errs, local.add(extra, uvRequirements(locked.Optional[extra])...))
	}
	return pythonBlame(n.lock, errors.Join(errs...))
}

func uvRequirements(dependencies []uvDependency) (spelled []string) {
	for _, dependency := range dependencies {
		spelled = append(spelled, fmt.Sprintf("%s[%s] ; %s", dependency.Name, strings.Join(dependency.Extra, ","), dependency.Marker))
	}
	return spelled
}
