package image

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon/cordon/driver"
	"github.com/cordon/cordon/image/ecosystem"
	"github.com/cordon/cordon/image/toolchain"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/policy"
)

// tools is a toolchain image, and the packages of its plan that were not to be had.
type tools struct {
	driver.Image
	tag     string
	missing []toolchain.CondaPackage
}

func toolchainTag(key string) string { return "cordon-toolchain:" + key }

// NPMRegistry returns the URL of the user's npm mirror, or else of the registry that a clean Node
// toolchain reports.
func (m Maker) NPMRegistry(ctx context.Context) (string, error) {
	if mirror := m.Settings.Registries["npm"]; mirror != "" {
		return mirror, nil
	}
	base, err := m.Base(ctx)
	if err != nil {
		return "", err
	}
	recipe := &Recipe{builder: m.builder(policy.Builtin, base), under: base}
	if recipe.Toolchain, err = recipe.builder.Plan(ctx, toolchain.Request{Wishes: []toolchain.Wish{ecosystem.NodeWish()}}); err != nil {
		return "", err
	}
	recipe.toolchainKey = recipe.Toolchain.Digest(base.ID)
	made, err := m.toolchain(ctx, recipe)
	if err != nil {
		return "", err
	}
	var registry ecosystem.Registry
	err = m.asRoot(ctx, made.ID, func(ctx context.Context, shop workshop) (err error) {
		registry, err = ecosystem.Named("node").Registry(ctx, shop, nil)
		return err
	})
	return registry.URL, err
}

// toolchain returns the recipe's toolchain image, and makes it if need be.
func (m Maker) toolchain(ctx context.Context, recipe *Recipe) (tools, error) {
	if recipe.builder != nil && recipe.Toolchain.Empty() {
		return tools{Image: recipe.under, tag: BaseTag}, nil
	}
	made := tools{tag: toolchainTag(recipe.toolchainKey)}
	return once(ctx, m, recipe.toolchainKey, func() (_ tools, ok bool, err error) {
		made.Image, ok, err = m.find(ctx, made.tag, KindToolchain)
		return made, ok, err
	}, func() (tools, error) {
		done := m.Report.Step("make the toolchain")
		err := m.asRoot(ctx, recipe.under.ID, func(ctx context.Context, shop workshop) (err error) {
			if recipe.builder != nil {
				return m.installTools(ctx, shop, recipe, &made)
			}
			if err := settle(ctx, shop); err != nil {
				return err
			}
			return made.commit(ctx, shop, recipe, recipe.toolchainKey, toolchain.Installed{})
		})
		if err != nil {
			return made, unmadeToolchain(err, recipe)
		}
		done()
		return made, nil
	})
}

func unmadeToolchain(err error, recipe *Recipe) error {
	failure := fault.From(fmt.Errorf("cannot make the toolchain: %w", err))
	switch {
	case failure.Hint != "":
		return failure
	case recipe.Builder == policy.Nixpacks:
		return failure.WithHint("try --builder builtin")
	}
	return failure.WithHint("check the names given to --package, or bring a toolchain with --image")
}

func (m Maker) installTools(ctx context.Context, shop workshop, recipe *Recipe, made *tools) error {
	plan := recipe.Toolchain
	sources, err := recipe.builder.Sources(ctx, shop, plan)
	if err == nil {
		err = shop.allow(sources...)
	}
	if builtin, resolves := recipe.builder.(toolchain.Builtin); resolves && err == nil {
		plan, made.missing, err = builtin.Resolve(ctx, shop, plan)
	}
	if err != nil {
		return err
	}
	for _, missing := range made.missing {
		if !slices.ContainsFunc(recipe.Projects, func(project ecosystem.Project) bool { return needs(project, missing) }) {
			return unreleased(missing)
		}
	}

	asked, key := made.tag, plan.Digest(recipe.under.ID)
	made.tag = toolchainTag(key)
	var shared bool
	if made.Image, shared, err = m.find(ctx, made.tag, KindToolchain); err != nil {
		return err
	}
	if !shared {
		installed, err := recipe.builder.Install(ctx, shop, plan)
		if err != nil {
			return err
		}
		if err := made.commit(ctx, shop, recipe, key, installed); err != nil {
			return err
		}
	}
	if len(made.missing) > 0 {
		return nil
	}
	return m.Driver.TagImage(ctx, made.ID, asked)
}

func (t *tools) commit(ctx context.Context, shop workshop, recipe *Recipe, key string, installed toolchain.Installed) (err error) {
	t.Image, err = shop.Commit(ctx, driver.ImageConfig{
		Tag:    t.tag,
		Labels: labels(KindToolchain, key, contents{Versions: installed.Versions}),
		Env:    environment(recipe.under, installed.Path, installed.Env),
	})
	return err
}

// lacks says why the toolchain cannot serve a project, or returns nil.
func (t tools) lacks(project ecosystem.Project) error {
	for _, missing := range t.missing {
		if needs(project, missing) {
			return unreleased(missing)
		}
	}
	return nil
}

func needs(project ecosystem.Project, wanted toolchain.CondaPackage) bool {
	return slices.ContainsFunc(project.Tools, func(wish toolchain.Wish) bool { return wish.Tool.Name == wanted.Name })
}

func unreleased(missing toolchain.CondaPackage) error {
	return fault.New(fault.Failed, "conda-forge has no release of %s that fits %s", missing.Name, missing.Version).
		WithHint("take another with --package %s=VERSION, or bring your own toolchain with --image", missing.Name)
}

// checkVersions stops where nixpacks gave another version than was declared, which can be known
// only once it is installed. The user's own packages may differ on purpose.
func (m Maker) checkVersions(recipe *Recipe, made tools) error {
	held, _ := contentsOf(made.Image, KindToolchain)
	for _, wish := range recipe.Wishes() {
		got := held.Versions[wish.Tool.Name]
		if recipe.Builder == policy.Nixpacks && len(m.Settings.Packages) == 0 && got != "" && !wish.Version.Accepts(got) {
			return fault.New(fault.Failed, "%s asks for %s %s, but nixpacks gives %s", wish.File, wish.Tool.Name, wish.Version, got).
				WithHint("pass --builder builtin")
		}
	}
	return nil
}

// substitutions says where the installed version of a tool is not the one that a file asks for.
func (s Survey) substitutions(versions map[string]string) (notes []string) {
	for _, project := range s.Projects {
		for _, wish := range project.Tools {
			got, pin := versions[wish.Tool.Name], wish.Version.Pin
			if got != "" && (pin != "" && !strings.HasPrefix(got+".", pin+".") || !wish.Version.Accepts(got)) {
				notes = append(notes, fmt.Sprintf("%s asks for %s %s; the box has %s", wish.File, wish.Tool.Name, wish.Version, got))
			}
		}
	}
	return slices.Compact(notes)
}
