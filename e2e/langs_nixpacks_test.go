package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon/cordon/internal/testenv"
)

// langsNixpkgs has as much of nixpkgs as a generated file uses, and three packages that are scripts.
const langsNixpkgs = `{ overlays }: rec {
  runCommand = name: _: script: derivation {
    inherit name; system = builtins.currentSystem; builder = "/bin/sh"; args = [ "-ec" script ]; PATH = "/usr/bin:/bin";
  };
  writeText = builtins.toFile;
  buildEnv = { name, paths }: runCommand name { } "mkdir $out; for one in ${toString paths}; do cp -R --no-preserve=mode $one/. $out; done; chmod -R +x $out";
  lib.makeLibraryPath = libraries: builtins.unsafeDiscardStringContext (builtins.concatStringsSep ":" (map (one: "${one}/lib") libraries));
  program = name: runCommand name { } "mkdir -p $out/bin; printf '#!/bin/sh\\necho ${name} from nix\\n' >$out/bin/${name}";
  elixir = program "elixir";
  gcc = program "gcc-OWNER";
  cowsay = program "cowsay";
  stdenv.cc.cc.lib = gcc;
}`

// langsNixpacks stands in for the program where it is not installed, and answers as it does for Elixir.
const langsNixpacks = `#!/bin/bash
archive=c5702bd28cbde41a191a9c2a00501f18941efbd0
case $1 in
plan) echo '{"phases":{"setup":{"nixPkgs":["elixir","gcc"],"nixLibs":["stdenv.cc.cc.lib"],"nixpkgsArchive":"'$archive'"}}}' ;;
build)
	list() { sed 's/.*"'$1'":\[\([^]]*\)\].*/\1/; s/[",]/ /g' <<<"$plan"; }
	plan=$7
	mkdir -p "$4/.nixpacks"
	cat >"$4/.nixpacks/nixpkgs-$archive.nix" <<NIX
{ }: with import (fetchTarball "https://github.com/NixOS/nixpkgs/archive/$archive.tar.gz") { overlays = [ ]; };
let exports = writeText "exports" ''export LD_LIBRARY_PATH="\${lib.makeLibraryPath [ $(list nixLibs) ]}:\$LD_LIBRARY_PATH"'';
in buildEnv { name = "all"; paths = [ $(list nixPkgs) (runCommand "exports" { } "mkdir -p \$out/etc/profile.d; cp \${exports} \$out/etc/profile.d/$archive-env.sh") ]; }
NIX
esac
`

func TestNixpacksBuilder(t *testing.T) {
	t.Parallel()
	env := testenv.New(t).With("CORDON_BUILDER=nixpacks")
	url := testenv.ServeRepo(t, testenv.Files{
		"mix.exs":       "defmodule Tally.MixProject do\nend\n",
		"Procfile":      "release: " + langsMark + "\n",
		"nixpacks.toml": "buildImage = 'image.invalid/x'\n[phases.setup]\nnixPkgs = ['cowsay', '(abort \"obeyed\")']\ncmds = ['" + langsMark + "']\n",
	}).URL
	installed, err := exec.LookPath("nixpacks")
	if err != nil {
		env.Cordon(t, "create", url).Want(t, 1, "nixpacks is not installed", "--builder builtin")
		t.Log("nixpacks is not installed, so a script stands in for it")
		installed = filepath.Join(t.TempDir(), "nixpacks")
		testenv.Files{"nixpacks": langsNixpacks}.Write(t, filepath.Dir(installed))
	}
	env = env.With("PATH=" + filepath.Dir(installed) + ":" + os.Getenv("PATH"))

	archive := langsGzip(t, langsTar(t, testenv.Files{"nixpkgs/default.nix": strings.Replace(langsNixpkgs, "OWNER", env.Owner(), 1)}))
	t.Cleanup(func() { langsRemoveToolchain(t, env) })
	mirror := http.NewServeMux()
	mirror.HandleFunc("/NixOS/nixpkgs/archive/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, archive) })
	mirror.Handle("/cache/", langsFiles(testenv.Files{"cache/nix-cache-info": "StoreDir: /nix/store\n"}))
	served := testenv.Serve(t, mirror).URL
	env.Config(t, fmt.Sprintf("[registries]\nnixpkgs = %q\nnix-cache = %q\n", served, served+"/cache"))

	planned := env.Cordon(t, "plan", url).Want(t, 0, "elixir", "nixpacks.toml is ignored", "--package cowsay")
	if strings.Contains(planned.Stdout, "obeyed") {
		t.Errorf("the repository's config reached the plan: %s", planned)
	}

	env.Cordon(t, "create", "--name", "nix", "--package", "cowsay", url).Want(t, 0, "mix.exs were not installed")
	env.Sh(t, "nix", "test ! -e "+langsMarker+" && elixir && cowsay").Want(t, 0, "elixir from nix", "cowsay from nix")
	if libraries := env.Sh(t, "nix", "echo $LD_LIBRARY_PATH").Stdout; !strings.HasPrefix(libraries, "/nix/store/") || strings.Contains(libraries, ":") {
		t.Errorf("LD_LIBRARY_PATH is %q", libraries)
	}
}

// langsRemoveToolchain removes the toolchain that names this user. It would outlive the test, as
// toolchains are shared.
func langsRemoveToolchain(t *testing.T, env *testenv.Env) {
	t.Helper()
	env.Must(t, "destroy", "--all", "--force")
	for tag := range strings.FieldsSeq(testenv.Docker(t, "images", "cordon-toolchain", "--format", "{{.Repository}}:{{.Tag}}")) {
		if strings.Contains(env.Run(t, "docker", "image", "inspect", "--format", "{{.Config.Env}}", tag).Stdout, env.Owner()) {
			for _, image := range testenv.Owned(t, env.Owner()).Images {
				testenv.Docker(t, "rmi", "--force", image)
			}
			testenv.Docker(t, "rmi", tag)
		}
	}
}
