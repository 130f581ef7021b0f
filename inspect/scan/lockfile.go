package scan

import (
	"cmp"
	"strings"

	"github.com/cordon/cordon/inspect/scan/internal/document"
)

// download is where a lockfile takes one package from.
type download struct {
	line      int
	name, url string
}

// registry is the scheme and host, if the URL has the form of a registry's tarball for this very
// package: HOST/NAME/-/FILE.
func (d download) registry() (string, bool) {
	scheme, rest, _ := strings.Cut(d.url, "://")
	host, file, _ := strings.Cut(rest, "/")
	file = strings.ReplaceAll(strings.ReplaceAll(file, "%2f", "/"), "%2F", "/")
	return scheme + "://" + host, strings.HasPrefix(scheme, "http") && strings.Contains("/"+file, "/"+d.name+"/-/")
}

func packageName(location string) string {
	const folder = "node_modules/"
	if i := strings.LastIndex(location, folder); i >= 0 {
		return location[i+len(folder):]
	}
	return strings.TrimPrefix(location, "/")
}

func npmDownloads(file source) []download {
	entries := file.root.Find("packages/*")
	if len(entries) == 0 {
		entries = file.root.Find("**/dependencies/*")
	}
	var downloads []download
	for _, entry := range entries {
		name := packageName(entry.Key)
		for _, field := range entry.Children {
			switch {
			case field.Key == "name":
				name = field.Text
			case field.Key == "version" && strings.HasPrefix(field.Text, "npm:"):
				name = withoutVersion(strings.TrimPrefix(field.Text, "npm:"))
			case (field.Key == "resolved" || field.Key == "version") && isRemote(field.Text):
				downloads = append(downloads, download{field.Line, name, field.Text})
			}
		}
	}
	return downloads
}

// yarnDownloads reads both of yarn's formats. The older is not YAML.
func yarnDownloads(file source) []download {
	var downloads []download
	var name string
	for number, line := range document.LogicalLines(file.text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		key, value = strings.Trim(key, `":`), strings.Trim(value, `" `)
		switch {
		case line != "" && line[0] != ' ':
			name = withoutVersion(key)
			if _, alias, ok := strings.Cut(key, "@npm:"); ok && withoutVersion(alias) != alias {
				name = withoutVersion(alias)
			}
		case key == "resolved" && isRemote(value), key == "resolution" && strings.Contains(value, "://"):
			downloads = append(downloads, download{number, name, value})
		}
	}
	return downloads
}

func isRemote(location string) bool {
	return strings.Contains(location, ":") && !strings.HasPrefix(location, "file:")
}

func withoutVersion(spec string) string {
	if at := strings.IndexByte(spec[min(1, len(spec)):], '@'); at >= 0 {
		return spec[:at+1]
	}
	return spec
}

// usualDownload is the first from the registry that serves the most packages. The scan knows no
// registry by name, as any mirror may stand in for the public one.
func usualDownload(downloads []download) (usual download, host string) {
	counts, firsts := map[string]int{}, map[string]download{}
	for _, d := range downloads {
		if registry, ok := d.registry(); ok {
			firsts[registry] = cmp.Or(firsts[registry], d)
			if counts[registry]++; counts[registry] > counts[host] {
				host = registry
			}
		}
	}
	return firsts[host], host
}

func usualHost(list func(source) []download) finder {
	return func(file source) []hit {
		first, host := usualDownload(list(file))
		if host == "" {
			return nil
		}
		return []hit{{line: first.line, text: host}}
	}
}

func strayDownloads(list func(source) []download) finder {
	return func(file source) []hit {
		var hits []hit
		downloads := list(file)
		_, usual := usualDownload(downloads)
		for _, d := range downloads {
			if registry, ok := d.registry(); !ok {
				hits = append(hits, hit{line: d.line, key: d.name + " is not a registry's package of that name", text: d.url})
			} else if registry != usual {
				hits = append(hits, hit{line: d.line, key: d.name + " comes from another host than the other packages", text: d.url})
			}
		}
		return hits
	}
}
