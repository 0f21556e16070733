package source

import (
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
	maxDownload = 128 << 20
	maxSilence  = time.Minute
)

// Fetcher downloads headers into a cache. It follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
type Fetcher struct {
	Mirror   string // the URL of the folder that holds redistrib_X.Y.Z.json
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
	m := fullVersionPattern.FindStringSubmatch(release)
	if m == nil {
		return "", fmt.Errorf("%q is not a full CUDA release; write it as in 13.2.0", release)
	}
	version, err := model.ParseVersion(m[1])
	if err != nil {
		return "", err
	}
	mirror, err := url.Parse(f.Mirror)
	if err != nil || mirror.Scheme != "http" && mirror.Scheme != "https" || mirror.Host == "" {
		return "", fmt.Errorf("the mirror %q is not an http or https URL", f.Mirror)
	}
	// Each mirror has a folder of its own, so that one's files never stand in for another's.
	key := sha256.Sum256([]byte(mirror.Host + path.Join("/", mirror.Path)))
	parent := filepath.Join(f.Cache, fmt.Sprintf("%s-%x", release, key[:4]))
	include := filepath.Join(parent, "include")
	if exists(os.DirFS(include), "cuda.h") {
		return include, nil
	}

	entry, err := readManifest(ctx, mirror.JoinPath("redistrib_"+release+".json"))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(f.Cache, 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(f.Cache, ".fetch-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work) //nolint:errcheck // a leftover is never read
	address, staged := mirror.JoinPath(entry.Path), filepath.Join(work, "release")
	archive := filepath.Join(work, "archive"+path.Ext(entry.Path))
	if err := f.save(ctx, address, entry, archive); err != nil {
		return "", err
	}
	if err := extract(archive, version, filepath.Join(staged, "include")); err != nil {
		return "", fmt.Errorf("%s: %w", address.Redacted(), err)
	}
	// The rename makes the folder appear whole. It fails when another run was first, or a damaged folder is in the way.
	if os.Rename(staged, parent) != nil && !exists(os.DirFS(include), "cuda.h") {
		if err := errors.Join(os.RemoveAll(parent), os.Rename(staged, parent)); err != nil {
			return "", err
		}
	}
	return include, nil
}

func readManifest(ctx context.Context, address *url.URL) (download, error) {
	var data strings.Builder
	if err := get(ctx, address, &data, maxManifest); err != nil {
		return download{}, err
	}
	var manifest struct {
		Runtime struct {
			Linux download `json:"linux-x86_64"`
		} `json:"cuda_cudart"`
	}
	if err := json.Unmarshal([]byte(data.String()), &manifest); err != nil {
		return download{}, fmt.Errorf("%s: this is not a manifest of CUDA archives: %w", address.Redacted(), err)
	}
	entry := manifest.Runtime.Linux
	switch {
	case entry.Path == "":
		return entry, fmt.Errorf("%s: the manifest has no cuda_cudart archive for linux-x86_64", address.Redacted())
	case !filepath.IsLocal(entry.Path) || strings.ContainsAny(entry.Path, `%\:`):
		return entry, fmt.Errorf("%s: the archive's path %.200q leaves the mirror", address.Redacted(), entry.Path)
	case !checksumPattern.MatchString(entry.SHA256):
		return entry, fmt.Errorf("%s: the manifest has no SHA-256 checksum for the archive", address.Redacted())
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
	err = get(ctx, address, io.MultiWriter(file, sum, &progress{out: f.Progress, total: size}), maxDownload)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(got, entry.SHA256) {
		return fmt.Errorf("%s: the SHA-256 checksum is %s, but the manifest says %s; nothing was kept", address.Redacted(), got, entry.SHA256)
	}
	fmt.Fprintln(f.Progress, "the SHA-256 checksum matches")
	return nil
}

// extract writes the headers of an archive to dir, once they are known to be those of the release.
func extract(archive string, version model.Version, dir string) error {
	o := Options{Library: library.Default(), Notes: io.Discard, started: time.Now()}
	folder, inside, err := o.unpack(archive)
	if err != nil {
		return err
	}
	// A header that cannot be parsed is kept: the command that reads it says why, with a path that can be opened.
	if release, err := o.parse(folder, inside, o.header()); err == nil && release.Version != version {
		return fmt.Errorf("its cuda.h is of release %v, not %v", release.Version, version)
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

// progress prints a line for each quarter of a download, which suits a log as well as a terminal.
type progress struct {
	out                  io.Writer
	done, total, quarter int64
}

func (p *progress) Write(data []byte) (int, error) {
	p.done += int64(len(data))
	if p.total > 0 && p.done <= p.total && 4*p.done/p.total > p.quarter {
		p.quarter = 4 * p.done / p.total
		fmt.Fprintf(p.out, "%3d%% of %d kB\n", 100*p.done/p.total, (p.total+999)/1000)
	}
	return len(data), nil
}
