package tree

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
)

// Repository reads trees from a git directory, which may be hostile. It uses only plumbing that
// runs no hook, filter or monitor.
type Repository struct {
	gitDir string
	batch  *exec.Cmd

	reading  sync.Mutex
	requests io.WriteCloser
	answers  *bufio.Reader
}

// OpenRepository starts the git process that serves file contents.
func OpenRepository(gitDir string) (*Repository, error) {
	r := &Repository{gitDir: gitDir}
	r.batch = r.git("cat-file", "--batch")
	requests, err := r.batch.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := r.batch.StdoutPipe()
	if err != nil {
		return nil, err
	}
	r.requests, r.answers = requests, bufio.NewReaderSize(answers, 64<<10)
	return r, r.batch.Start()
}

// Close ends the git process.
func (r *Repository) Close() error {
	return errors.Join(r.requests.Close(), r.batch.Wait())
}

func (r *Repository) git(args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"--git-dir", r.gitDir, "-c", "core.fsmonitor=false"}, args...)...)
	// A partial clone fetches a missing object with programs that its config names, and a
	// replacement ref would show one object in place of another.
	cmd.Env = append(os.Environ(), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_NO_REPLACE_OBJECTS=1")
	return cmd
}

// records runs git and calls each with every record of its output, until that fails.
func (r *Repository) records(end byte, each func(record string) error, args ...string) error {
	var stderr bytes.Buffer
	cmd := r.git(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	for reader := bufio.NewReader(stdout); err == nil; {
		var record string
		if record, err = reader.ReadString(end); err == nil {
			err = each(record[:len(record)-1])
		}
	}
	stdout.Close()
	failure := cmd.Wait()
	if !errors.Is(err, io.EOF) {
		return err
	} else if failure != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], failure, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

// Ref is a branch or a tag.
type Ref struct {
	Name, Tree string
}

// Refs lists the refs that point to a commit: branches, then remote ones, then tags.
func (r *Repository) Refs() ([]Ref, error) {
	var refs []Ref
	err := r.records('\n', func(record string) error {
		if fields := strings.Split(record, " "); len(fields) == 3 && fields[1] != "" && fields[2] == "" {
			refs = append(refs, Ref{Name: fields[0], Tree: fields[1]})
		}
		return nil
	}, "for-each-ref", "--format=%(refname:short) %(tree)%(*tree) %(symref)")
	return refs, err
}

// Tree lists a commit or a tree. Submodules are not part of it.
func (r *Repository) Tree(revision string) (*Tree, error) {
	var files []File
	err := r.records(0, func(record string) error {
		header, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(header)
		if len(fields) != 3 || fields[1] != "blob" {
			return nil
		}
		file := File{Path: name, ID: fields[2]}
		if fields[0] == "120000" {
			file.Target, file.Err = r.linkTarget(file.ID)
		}
		if files = append(files, file); len(files) > MaxFiles {
			return ErrTooManyFiles
		}
		return nil
	}, "ls-tree", "-r", "-z", "--full-tree", "--end-of-options", revision)
	return sorted(files, r.open), err
}

func (r *Repository) linkTarget(id string) (string, error) {
	const maxPath = 4096
	content, err := r.open(id)
	if err != nil {
		return "", err
	}
	target, err := io.ReadAll(io.LimitReader(content, maxPath))
	return string(target), errors.Join(err, content.Close())
}

func (r *Repository) open(id string) (io.ReadCloser, error) {
	r.reading.Lock()
	size, err := r.request(id)
	if err != nil {
		r.reading.Unlock()
		return nil, err
	}
	return &blob{LimitedReader: io.LimitedReader{R: r.answers, N: size}, repository: r}, nil
}

func (r *Repository) request(id string) (size int64, err error) {
	if _, err := io.WriteString(r.requests, id+"\n"); err != nil {
		return 0, err
	}
	header, err := r.answers.ReadString('\n')
	if err != nil {
		return 0, err
	}
	var kind string
	if _, err := fmt.Sscanf(header, id+" %s %d", &kind, &size); err != nil {
		return 0, errors.New("the repository lacks its content")
	}
	return size, nil
}

type blob struct {
	io.LimitedReader
	repository *Repository
}

// Close skips the rest of the answer and its closing line break, and lets the next reader in.
func (b *blob) Close() error {
	defer b.repository.reading.Unlock()
	_, err := io.CopyN(io.Discard, b.R, b.N+1)
	return err
}
