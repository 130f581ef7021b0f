package image

import (
	"cmp"
	"context"
	"strconv"

	"github.com/cordon/cordon/internal/fault"
	"github.com/cordon/cordon/internal/link"
	"github.com/cordon/cordon/policy"
)

// maxCache is the size beyond which a repository's download cache is emptied before a fetch.
const maxCache = 5 * policy.GiB

// CacheVolumes names the download caches that a source, as in Request.Source, may have.
func CacheVolumes(owner, source string) []string {
	return []string{cacheName(owner, source, false), cacheName(owner, source, true)}
}

// cacheName keeps what was downloaded from any host away from installs that are limited to registries.
func cacheName(owner, source string, anyHost bool) string {
	return "cordon-cache-" + digestOf(owner, source, strconv.FormatBool(anyHost))[:32]
}

// cacheVolume returns the name of the volume that keeps one repository's downloads.
func (m Maker) cacheVolume(ctx context.Context, request Request) (string, error) {
	name := cacheName(m.Home.Owner(), request.Source, m.Settings.Network == policy.CloneThenCut)
	if request.Cold {
		// A container that a killed build left behind may hold it for a moment longer.
		if err := m.Driver.RemoveVolume(ctx, name); err != nil && !fault.Is(err, fault.Conflict) {
			return "", err
		}
	}
	_, err := m.Driver.CreateVolume(ctx, name, policy.VolumeCache, map[string]string{policy.LabelOwner: m.Home.Owner()})
	return name, err
}

// trimScript empties the folder $1 if it holds more than $2 KiB. Go's cache is read-only.
const trimScript = `[ "$(du -sk "$1" | cut -f1)" -le "$2" ] || { chmod -R u+w "$1"; find "$1" -mindepth 1 -delete; }`

// trimCache keeps the cache from growing for ever, and from using up the fetch's disk limit.
func (m Maker) trimCache(ctx context.Context, fetch link.Runner) {
	limit := min(maxCache, cmp.Or(m.Settings.Disk/4, maxCache))
	trim := link.Command{Args: []string{"sh", "-c", trimScript, "sh", policy.CacheDir, strconv.FormatInt(int64(limit>>10), 10)}}
	if err := link.Run(ctx, fetch, trim, nil, nil); err != nil {
		m.Report.Detail("cannot trim the download cache: " + err.Error())
	}
}
