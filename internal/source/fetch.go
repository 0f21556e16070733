package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// DefaultMirror is where NVIDIA publishes its redistributable archives.
const DefaultMirror = "https://developer.download.nvidia.com/compute/cuda/redist/"

const (
	maxManifest = 8 << 20
	maxDownload = 2 << 30 // a library's headers come with its binaries
	maxSilence  = time.Minute
)

// Fetcher downloads headers into a cache. It follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
type Fetcher struct {
	Library  *library.Library // the default one if it is nil
	Mirror   string           // the URL of the folder that holds redistrib_X.Y.Z.json
	Cache    string
	Progress io.Writer
}

// download is the entry of one archive in NVIDIA's manifest.
type download struct {
	Path   string      `json:"relative_path"`
	SHA256 string      `json:"sha256"`
	Size   json.Number `json:"size"`
}

var (
	fullVersionPattern = regexp.MustCompile(`^([1-9]\d{0,2}\.\d{1,2})\.\d{1,4}$`)
	checksumPattern    = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)
)

// Fetch returns the include folder of a release such as 13.2.0, which it downloads unless the cache has it.
func (f Fetcher) Fetch(ctx context.Context, release string) (string, error) {
	toolkit := library.Default()
	l := cmp.Or(f.Library, toolkit)
	if l.Redistrib == "" {
		return "", fmt.Errorf("%s is not in the manifest of CUDA's archives; %s", l.Product, cmp.Or(l.Download, "if it is, give its key there as redistrib in the description"))
	}
	m := fullVersionPattern.FindStringSubmatch(release)
	if m == nil {
		return "", fmt.Errorf("%q is not a full CUDA release; write it as in 13.2.0", release)
	}
	version, err := model.ParseVersion(m[1])
	if err != nil {
		return "", err
	}
	mirror, err := f.mirror()
	if err != nil {
		return "", err
	}
	// Each mirror has a folder of its own, so that one's files never stand in for another's.
	key := sha256.Sum256([]byte(mirror.Host + path.Join("/", mirror.Path)))
	parent := filepath.Join(f.Cache, fmt.Sprintf("%s-%x", release, key[:4]))
	if l.Name != toolkit.Name {
		parent += "-" + l.Name
	}
	include := filepath.Join(parent, "include")
	if exists(os.DirFS(include), l.Header) {
		return include, nil
	}

	manifest, err := readManifest(ctx, mirror.JoinPath("redistrib_"+release+".json"))
	if err != nil {
		return "", err
	}
	libraries := []*library.Library{l}
	if l.Name != toolkit.Name && manifest.components[toolkit.Redistrib] != nil { // for the types and the release that they give it
		libraries = append(libraries, toolkit)
	}
	work, err := f.workFolder()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work) //nolint:errcheck // a leftover is never read
	staged := filepath.Join(work, "release")
	for _, l := range libraries {
		entry, err := manifest.archive(l.Redistrib, "linux-x86_64")
		if err != nil {
			return "", err
		}
		address, archive := mirror.JoinPath(entry.Path), filepath.Join(work, "archive"+path.Ext(entry.Path))
		if err := f.save(ctx, address, entry, archive); err != nil {
			return "", err
		}
		if err := extract(ctx, l, archive, version, filepath.Join(staged, "include")); err != nil {
			return "", fmt.Errorf("%s: %w", address.Redacted(), err)
		}
	}
	return include, publish(staged, parent, func() bool { return exists(os.DirFS(include), l.Header) })
}

func (f Fetcher) mirror() (*url.URL, error) {
	mirror, err := url.Parse(f.Mirror)
	if err != nil || mirror.Scheme != "http" && mirror.Scheme != "https" || mirror.Host == "" {
		return nil, fmt.Errorf("the mirror %q is not an http or https URL", f.Mirror)
	}
	return mirror, nil
}

// publish makes a folder appear whole. The rename fails when another run was first, or a damaged folder is in the way.
func publish(staged, target string, whole func() bool) error {
	if os.Rename(staged, target) == nil || whole() {
		return nil
	}
	return errors.Join(os.RemoveAll(target), os.Rename(staged, target))
}

// workFolder makes a folder for one download, and removes those of runs that were killed more than a day ago.
func (f Fetcher) workFolder() (string, error) {
	const prefix = ".fetch-"
	entries, _ := os.ReadDir(f.Cache) // there may be no cache yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), prefix) && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(f.Cache, entry.Name()))
		}
	}
	if err := os.MkdirAll(f.Cache, 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(f.Cache, prefix)
}

type manifest struct {
	address    string
	components map[string]json.RawMessage
}

func readManifest(ctx context.Context, address *url.URL) (manifest, error) {
	var data bytes.Buffer
	m := manifest{address: address.Redacted()}
	if err := get(ctx, address, &data, maxManifest); err != nil {
		return m, err
	}
	if err := json.Unmarshal(data.Bytes(), &m.components); err != nil {
		return m, fmt.Errorf("%s: this is not a manifest of CUDA archives: %w", m.address, err)
	}
	return m, nil
}

func (m manifest) archive(key, platform string) (entry download, err error) {
	var component map[string]json.RawMessage
	if err = json.Unmarshal(m.components[key], &component); err == nil {
		err = json.Unmarshal(component[platform], &entry)
	}
	switch {
	case err != nil || entry.Path == "":
		return entry, fmt.Errorf("%s: the manifest has no %s archive for %s", m.address, key, platform)
	case !filepath.IsLocal(entry.Path) || strings.ContainsAny(entry.Path, `%\:`):
		return entry, fmt.Errorf("%s: the archive's path %.200q leaves the mirror", m.address, entry.Path)
	case !checksumPattern.MatchString(entry.SHA256):
		return entry, fmt.Errorf("%s: the manifest has no SHA-256 checksum for the archive", m.address)
	}
	return entry, nil
}

func (f Fetcher) save(ctx context.Context, address *url.URL, entry download, name string) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	fmt.Fprintln(f.Progress, "downloading", address.Redacted())
	size, _ := strconv.ParseInt(string(entry.Size), 10, 64) // without it there is no percentage
	sum := sha256.New()
	err = get(ctx, address, io.MultiWriter(file, sum, &progress{out: f.Progress, total: size, bar: isTerminal(f.Progress)}), maxDownload)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(got, entry.SHA256) {
		return fmt.Errorf("%s: the SHA-256 checksum is %s, but the manifest says %s; nothing was kept", address.Redacted(), got, entry.SHA256)
	}
	fmt.Fprintln(f.Progress, "the SHA-256 checksum matches")
	return nil
}

// extract writes the headers of an archive to dir, once they are known not to be those of another release.
func extract(ctx context.Context, l *library.Library, archive string, version model.Version, dir string) error {
	o := Options{Library: l, Notes: io.Discard}
	needed := slices.DeleteFunc(append([]string{l.Header, l.Typedefs.Header}, l.Own...), func(name string) bool { return name == "" || name == "*" })
	folder, inside, err := o.unpack(ctx, archive, needed)
	if err != nil {
		return err
	}
	// A header that cannot be parsed is kept: the command that reads it says why, with a path that can be opened.
	if l.Name == library.Default().Name { // the others number their releases in their own ways
		if release, err := o.parse(folder, inside, l.Header); err == nil && release.Version != version {
			return fmt.Errorf("its %s is of release %v, not %v", l.Header, release.Version, version)
		}
	}
	for name, file := range folder {
		target := filepath.Join(dir, filepath.FromSlash(name)) // unpack admits only local names
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(target, file.Data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// get copies a URL's body to w. A slow server is waited for, and a silent one is not.
func get(ctx context.Context, address *url.URL, w io.Writer, limit int64) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("the server sent nothing for %v", maxSilence)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("%w; behind a proxy, set HTTPS_PROXY or use --mirror", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: the server answered %d %s; check the release and the mirror", address.Redacted(), response.StatusCode, http.StatusText(response.StatusCode))
	}
	n, err := io.Copy(io.MultiWriter(w, keepAlive{silence}), io.LimitReader(response.Body, limit+1))
	switch {
	case err != nil:
		return fmt.Errorf("%s: the download broke off: %w", address.Redacted(), err)
	case n > limit:
		return fmt.Errorf("%s: the download is larger than the limit of %d MiB", address.Redacted(), limit>>20)
	}
	return nil
}

type keepAlive struct{ silence *time.Timer }

func (k keepAlive) Write(p []byte) (int, error) {
	k.silence.Reset(maxSilence)
	return len(p), nil
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// progress draws a bar for a terminal, and for a log prints a line for each quarter of a download.
type progress struct {
	out               io.Writer
	bar               bool
	done, total, step int64
}

func (p *progress) Write(data []byte) (int, error) {
	steps := int64(4)
	if p.bar {
		steps = 40
	}
	if p.done += int64(len(data)); p.total <= 0 || p.done > p.total || steps*p.done/p.total == p.step {
		return len(data), nil
	}
	if p.step = steps * p.done / p.total; p.bar {
		fmt.Fprintf(p.out, "\r[%-40s] ", strings.Repeat("#", int(p.step)))
	}
	if fmt.Fprintf(p.out, "%3d%% of %d kB", 100*p.done/p.total, (p.total+999)/1000); !p.bar || p.done == p.total {
		fmt.Fprintln(p.out)
	}
	return len(data), nil
}
