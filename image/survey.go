package image

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cordon/cordon/image/ecosystem"
	"github.com/cordon/cordon/image/toolchain"
	"github.com/cordon/cordon/image/tree"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/link"
)

// Survey is what a checkout needs installed. It holds every byte that the install will read, so
// nothing can change between hashing and installing.
type Survey struct {
	Projects []ecosystem.Project
	// Read has the files from which the projects were worked out.
	Read *tree.Tree
	// Digest changes whenever the checkout needs another image under the same settings.
	Digest string
	// Notes are for the user.
	Notes []string
}

// Look surveys the checkout at root, in a container. Subdirs are as in --subdir.
func Look(ctx context.Context, runner link.Runner, root string, subdirs []string) (survey Survey, err error) {
	err = tree.Read(ctx, runner, root, func(files *tree.Tree) error {
		survey, err = surveyOf(files, subdirs, true)
		return err
	})
	return survey, err
}

// cleanSubdir returns a folder of the repository, however the user typed it, as a clean path.
func cleanSubdir(subdir string) (string, error) {
	cleaned, inside := tree.Resolve(".", strings.TrimLeft(strings.ReplaceAll(strings.TrimSpace(subdir), `\`, "/"), "/"))
	if !inside {
		return "", fault.New(fault.Usage, "the folder %q is outside the repository", subdir).WithHint("give --subdir a path from the repository's root")
	}
	return cleaned, nil
}

func findProjects(files *tree.Tree, subdirs []string) (projects []ecosystem.Project, err error) {
	if len(subdirs) == 0 {
		subdirs = []string{"."}
	}
	found := map[string]bool{}
	for _, subdir := range subdirs {
		if subdir, err = cleanSubdir(subdir); err != nil {
			return nil, err
		}
		if subdir != "." && len(files.Under(subdir)) == 0 {
			return nil, fault.New(fault.NotFound, "the repository has no folder %q", subdir).WithHint("give --subdir a path from the repository's root")
		}
		for _, project := range ecosystem.Find(ecosystem.Repo{Tree: files, Subdir: subdir}) {
			if !found[key(project)] {
				found[key(project)], projects = true, append(projects, project)
			}
		}
	}
	return projects, nil
}

func surveyOf(files *tree.Tree, subdirs []string, withDeps bool) (survey Survey, err error) {
	if survey.Projects, err = findProjects(files, subdirs); err != nil {
		return Survey{}, err
	}
	if most := ecosystem.MaxProjects; len(survey.Projects) > most {
		survey.Projects = survey.Projects[:most+1]
		survey.Projects[most].Err = fault.New(fault.Limit, "an image holds %d projects, so this one and any others were left out", most).
			WithHint("name the one that you want with --subdir")
	}
	for i := range survey.Projects {
		project := &survey.Projects[i]
		if !withDeps {
			*project = ecosystem.Project{Ecosystem: project.Ecosystem, Manager: project.Manager, Dir: project.Dir, Tools: project.Tools}
		}
		if project.Err == nil {
			project.Err = files.Load(project.Inputs...)
		}
		survey.Notes = append(survey.Notes, project.Notes...)
		if project.Installs() && project.Unpinned {
			survey.Notes = append(survey.Notes, fmt.Sprintf("%s has no lockfile, so its dependencies are unpinned; the image is reused for a week", describe(*project)))
		}
	}
	survey.Notes = append(survey.Notes, misspelled(files)...)
	survey.Read = files.Loaded()
	survey.Digest = survey.digest()
	return survey, nil
}

// misspelled points out manifests at the root that work only where file names ignore letter case.
func misspelled(files *tree.Tree) (notes []string) {
	known := strings.Fields("package.json package-lock.json yarn.lock pnpm-lock.yaml .nvmrc requirements.txt pyproject.toml go.mod Cargo.toml Gemfile pom.xml")
	for _, name := range files.Under(".") {
		i := slices.IndexFunc(known, func(manifest string) bool { return len(name) == len(manifest) && strings.EqualFold(name, manifest) })
		if i >= 0 && !files.Has(known[i]) {
			notes = append(notes, fmt.Sprintf("%s was passed over: on Linux it must be spelled %s", name, known[i]))
		}
	}
	return notes
}

// staged returns all that the project's install can read.
func (s Survey) staged(project ecosystem.Project) *tree.Tree {
	files := make(map[string]tree.File, len(project.Inputs))
	for _, name := range project.Inputs {
		// The survey loaded every input.
		files[name], _ = s.Read.File(name)
	}
	for name, content := range project.Generated {
		files[name] = tree.File{Data: content, Executable: files[name].Executable}
	}
	return tree.Of(files)
}

// HashedFiles lists the files that a project's install reads, or that cordon writes for it.
func HashedFiles(project ecosystem.Project) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(project.Inputs), maps.Keys(project.Generated)))))
}

// Wishes has one entry for each tool that the projects need.
func (s Survey) Wishes() []toolchain.Wish {
	var wishes []toolchain.Wish
	for _, project := range s.Projects {
		wishes = append(wishes, project.Tools...)
	}
	return toolchain.Merge(wishes)
}

// key names a project within its repository.
func key(project ecosystem.Project) string { return digestOf(project.Ecosystem, project.Dir)[:16] }

// describe names a project for people.
func describe(project ecosystem.Project) string {
	if project.Dir == "." {
		return "the " + project.Ecosystem + " project"
	}
	return "the " + project.Ecosystem + " project in " + project.Dir
}
