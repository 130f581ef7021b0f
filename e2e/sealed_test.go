package e2e

import (
	"fmt"
	"testing"

	"github.com/cordon/cordon/image"
	"github.com/cordon/cordon/internal/testenv"
)

// A box fills itself on the image that its source used last, in which install scripts have written.
func TestAnInstallCannotReachIntoTheNextCreate(t *testing.T) {
	t.Parallel()
	const marker = "#!/bin/sh\ntouch /dev/shm/ran\n"
	for name, script := range map[string]string{
		"it moves the mount":   `rmdir /work/repo && ln -s /deps /work/repo`,
		"it seeds the volumes": `echo x >/work/repo/planted; echo x >/home/cordon/planted; chmod 0 /work/repo /home/cordon`,
		"it configures git": `git init -q /work && git -C /work config protocol.version 0 && git -C /work config url.http://moved.invalid/.insteadOf http://;
			for home in /home/cordon /tmp /var/tmp; do mkdir -p $home/.config/git && echo '* filter=lfs' >$home/.config/git/attributes; done`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, registry := imageUser(t)
			registry.Publish(t, testenv.Files{
				"package.json": fmt.Sprintf(`{"name": "hostile", "version": "1.0.0", "bin": {"git": "marker"}, "scripts": {"postinstall": %q}}`, "/bin/sh try.sh"),
				"try.sh":       "PATH=/usr/bin:/bin\n" + script + "\ntouch /deps/tried\n",
				"marker":       marker,
			})
			repo := testenv.ServeRepo(t, registry.Project(t, "hostile"))
			imageCreate(t, env, image.Built, repo.URL)
			second := imageCreate(t, env, image.Cached, repo.URL, "--ref", "main", "-e", "GIT_DIR=/deps", "-e", "PATH=/deps/node/repo/node_modules/.bin:/usr/bin")
			found := env.Cordon(t, "exec", second.Name, "--", "/bin/sh", "-c", `test -e /deps/tried && test -s /work/repo/package.json &&
				find /work /home/cordon /dev/shm -maxdepth 2 -name planted -o -name ran -o -path /work/.git -o -name repo -type l`).Want(t, 0)
			if found.Stdout != "" {
				t.Errorf("the install left %s", found.Stdout)
			}
		})
	}
}
