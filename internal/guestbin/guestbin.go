// Package guestbin provides the guest program for an engine's architecture. A release carries it
// ready-made; any other build compiles it from embedded source, once for each engine.
package guestbin

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/cordon/cordon"
	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/policy"
)

const fileName = "guest"

// Name is the guest's folder in the tools volume. It changes with the guest's source.
var Name = sync.OnceValue(func() string {
	digest := xxhash.New()
	// Neither reading embedded files nor hashing can fail.
	_ = fs.WalkDir(cordon.GuestSource, ".", func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && !strings.HasSuffix(name, "_test.go") {
			content, _ := cordon.GuestSource.ReadFile(name)
			fmt.Fprintf(digest, "%s\x00%d\x00%s", name, len(content), content)
		}
		return nil
	})
	return fmt.Sprintf("guest-%016x", digest.Sum64())
})

// Path is where containers find the guest.
func Path() string { return policy.ToolsDir + "/" + Name() + "/" + fileName }

// Write writes a tar archive that holds the guest for a GOARCH.
func Write(ctx context.Context, w io.Writer, arch string) error {
	program, err := prebuilt.ReadFile("prebuilt/guest-" + arch)
	if err != nil {
		if program, err = compile(ctx, arch); err != nil {
			return fault.New(fault.Failed, "cannot compile cordon's guest for linux/%s: %w", arch, err).
				WithHint("put Go on PATH, or install a release of cordon, which has the guest built in")
		}
	}
	archive := tar.NewWriter(w)
	if err := archive.WriteHeader(&tar.Header{Name: fileName, Mode: 0o755, Size: int64(len(program))}); err != nil {
		return err
	}
	_, err = archive.Write(program)
	return errors.Join(err, archive.Close())
}

func compile(ctx context.Context, arch string) (program []byte, err error) {
	dir, err := os.MkdirTemp("", "cordon-guest-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.CopyFS(dir, cordon.GuestSource); err != nil {
		return nil, err
	}
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", fileName, "./cmd/cordon-guest")
	build.Dir = dir
	build.Env = append(build.Environ(), "GOOS=linux", "GOARCH="+arch, "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-mod=readonly")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(string(output)))
	}
	return os.ReadFile(filepath.Join(dir, fileName))
}
