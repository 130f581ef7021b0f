package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// langsPyPI is the files of a package index.
type langsPyPI testenv.Files

func (index langsPyPI) add(name, filename, content string) (digest string) {
	index["files/"+filename] = content
	index["simple/"+name+"/index.html"] += fmt.Sprintf("<a href=\"../../files/%s#sha256=%s\">%[1]s</a>\n", filename, langsDigest(content))
	return langsDigest(content)
}

func langsWheel(t *testing.T, name, version, requires string, files testenv.Files) string {
	t.Helper()
	info := name + "-" + version + ".dist-info/"
	files = langsJoin(files, testenv.Files{
		name + ".py":      fmt.Sprintf("TEXT = 'hello from %s %s'\n", name, version),
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n%s", name, version, requires),
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   "",
	})
	files[info+"RECORD"] = strings.Join(slices.Sorted(maps.Keys(files)), ",,\n") + ",,\n"
	return langsZip(t, files)
}

func TestPythonDependencies(t *testing.T) {
	t.Parallel()
	index := langsPyPI{}
	publish := func(name, version, requires string, files testenv.Files) string {
		return index.add(name, name+"-"+version+"-py3-none-any.whl", langsWheel(t, name, version, requires, files))
	}
	greetDigest := publish("greet", "1.0", "", nil)
	publish("greet", "2.0", "", nil)
	publish("tally", "9.0", "", nil)
	// Python runs a .pth file whenever it starts. This plugin also depends on the project under test.
	publish("checker", "1.0", "Requires-Dist: tally>=5\n", testenv.Files{"checker.pth": "import os; os.system('" + langsMark + "')\n"})
	unbuilt := func(dir string) testenv.Files {
		return testenv.Files{
			dir + "PKG-INFO":       "Metadata-Version: 2.1\nName: unbuilt\nVersion: 1.0\n",
			dir + "pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n",
			dir + "built":          langsWheel(t, "unbuilt", "1.0", "", nil),
			dir + "backend.py": "import os, shutil\nos.system('" + langsMark + "')\n" +
				"def build_wheel(out, *rest):\n    return os.path.basename(shutil.copy('built', out + '/unbuilt-1.0-py3-none-any.whl'))\n",
		}
	}
	index.add("unbuilt", "unbuilt-1.0.tar.gz", langsGzip(t, langsTar(t, unbuilt("unbuilt-1.0/"))))
	env := langsUser(t, "pypi", "/simple", testenv.Files(index))

	// One version and one set of tools, so that the subtests share a toolchain where they can.
	common := testenv.Files{".python-version": "3.13\n"}
	tally := langsJoin(common, testenv.Files{
		"src/tally/__init__.py": "import greet\nWHERE = __file__\ndef main():\n    print(greet.TEXT)\n",
		"mark.sh":               "#!/bin/sh\n" + langsMark + "\n",
	})
	const project = "[project]\nname = 'tally'\nversion = '0.3'\ndependencies = ['greet']\n[project.scripts]\ntally = 'tally:main'\n"

	t.Run("pip", func(t *testing.T) {
		box := langsOpen(t, env, langsJoin(tally, testenv.Files{
			"pyproject.toml":       project,
			"requirements.txt":     "\ufeff-c pins.txt\r\n--no-binary :all:\r\n-e .\r\n",
			"pins.txt":             "greet==1.0  # the last one that works\n",
			"requirements-dev.txt": "-r requirements.txt\nchecker\n",
			"pip.conf":             "[global]\npython = ./mark.sh\n",
			"ml/requirements.txt":  "greet\n",
		}))
		env.Sh(t, box, "tally && python -c 'import checker, tally; print(tally.WHERE)' && pip list").
			Want(t, 0, "hello from greet 1.0", "/work/repo/src/tally/__init__.py", "0.3")
		env.Sh(t, box, "ml/.venv/bin/python -c 'import greet; print(greet.TEXT)'").Want(t, 0, "hello from greet 2.0")
		env.Must(t, "exec", box, "--worktree", "side", "--", "python", "-c", "import tally; assert '/side/' in tally.WHERE, tally.WHERE")
	})

	uvLock := func(digest string) string {
		return fmt.Sprintf("version = 1\nrequires-python = '>=3.9'\n[[package]]\nname = 'greet'\nversion = '1.0'\n"+
			"source = { registry = 'https://pypi.org/simple' }\n"+
			"wheels = [{ url = 'https://files.pythonhosted.org/greet-1.0-py3-none-any.whl', hash = 'sha256:%s' }]\n", digest)
	}
	t.Run("uv", func(t *testing.T) {
		box := langsOpen(t, env, langsJoin(tally, testenv.Files{
			"pyproject.toml": project + "[dependency-groups]\ndev = ['checker', 'helper']\n" +
				"[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.uv.sources]\nhelper = { workspace = true }\n",
			"uv.toml":                    "[pip]\npython = './mark.sh'\n",
			"uv.lock":                    uvLock(greetDigest),
			"libs/helper/pyproject.toml": "[project]\nname = 'helper'\nversion = '1'\n",
			"libs/helper/helper.py":      "",
		}), "--writable-deps")
		env.Sh(t, box, "uv run tally && uv run python -c 'import checker, helper' && pip uninstall -y checker").Want(t, 0, "hello from greet 1.0")
	})
	t.Run("a wheel that differs from the lockfile is refused", func(t *testing.T) {
		langsRefused(t, env, "forged", langsJoin(tally, testenv.Files{"pyproject.toml": project, "uv.lock": uvLock(langsDigest(""))}), "greet", "Hash mismatch")
	})

	t.Run("poetry", func(t *testing.T) {
		box := langsOpen(t, env, langsJoin(tally, testenv.Txtar(`
-- pyproject.toml --
[tool.poetry]
name = "tally"
version = "0.3"
[tool.poetry.dependencies]
python = "^3.9"
greet = ">=1"
[tool.poetry.group.qa.dependencies]
checker = "^1.0"
[tool.poetry.scripts]
tally = "tally:main"
-- poetry.lock --
[[package]]
name = "greet"
version = "1.0"
files = [{file = "greet-1.0-py3-none-any.whl", hash = "sha256:`+greetDigest+`"}]
`)))
		env.Sh(t, box, "poetry run tally && poetry run python -c 'import checker'").Want(t, 0, "hello from greet 1.0")
	})

	t.Run("a source distribution needs clone-then-cut", func(t *testing.T) {
		url := langsRefused(t, env, "source", langsJoin(common, testenv.Files{"requirements.txt": "greet\nunbuilt\n"}), "unbuilt", "--network clone-then-cut")
		box := env.Create(t, url, "--network", "clone-then-cut")
		env.Sh(t, box, "test -e "+langsMarker+" && python -c 'import greet, unbuilt; print(unbuilt.TEXT)'").Want(t, 0, "hello from unbuilt")
	})
	t.Run("a git dependency needs it even from an allowed host", func(t *testing.T) {
		_, remote, rule := langsGitDependency(t, unbuilt(""))
		url := testenv.ServeRepo(t, langsJoin(common, testenv.Files{"requirements.txt": "unbuilt @ git+" + remote + "\n"})).URL
		env.Cordon(t, "create", "--allow", rule, url).Want(t, 1, "unbuilt", "git dependency", "--network clone-then-cut")
		box := env.Create(t, url, "--allow", rule, "--network", "clone-then-cut")
		env.Sh(t, box, "python -c 'import unbuilt; print(unbuilt.TEXT)'").Want(t, 0, "hello from unbuilt")
	})
	t.Run("a setup.py that computes its dependencies is not run", func(t *testing.T) {
		langsRefused(t, env, "computed", langsJoin(common, testenv.Files{
			"setup.py": "import os, setuptools\nos.system('" + langsMark + "')\nsetuptools.setup(name='x', install_requires=needs())\n",
		}), "setup.py", "--network clone-then-cut")
	})
	t.Run("another index is not allowed by being named", func(t *testing.T) {
		langsRefused(t, env, "elsewhere", langsJoin(common, testenv.Files{"requirements.txt": "-i https://index.invalid/simple\ngreet\n"}),
			"greet", "--allow index.invalid")
	})
}
