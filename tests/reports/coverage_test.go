package reports

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/coverage"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestADriverLacksWhatCameAfterIt(t *testing.T) {
	t.Parallel()
	measured := report[coverage.Report](t, "coverage", "--driver", fixture.Driver(t, "13.1"))
	absent := map[string]int{}
	for _, r := range measured.Releases {
		absent[r.Version.String()] = r.Declared - *r.Exported
	}
	assert.Subset(t, absent, map[string]int{"12.0": 0, "12.9": 0, "13.1": 0, "13.2": 12})
}

func TestAHeaderAndItsPathStayText(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("no Windows path can hold these characters")
	}
	path := futureHeader(t, filepath.Join(t.TempDir(), "<img src=x>|[a](b)`\n# heading"), `
/** \defgroup CUDA_X<img/src=x>|[a](b) <script>alert(1)</script>
 * @{ */
/** \brief <img src=x> [a](b) | `+"```"+`
 * \deprecated <script>alert(1)</script> */
CUresult cuFuture(const char **__name__, int *a, int *b);
/** @} */
#define CU_TEXT "<img src=x>|"
#define __CU_BOLD__ 1
#define _CU_SLANTED_ 1
`)
	span, escape := regexp.MustCompile("`[^`|<\n]*`"), regexp.MustCompile(`\\.`)
	for _, args := range [][]string{{"diff", "13.2", path}, {"coverage", path}} {
		page := output(t, "", binary, append(args, "--format", "markdown")...)
		require.Contains(t, page, "`cuFuture`")
		_, body, _ := strings.Cut(page, "\n## ")
		cells := 0
		for line := range strings.Lines(span.ReplaceAllString(escape.ReplaceAllString(body, ""), "")) {
			assert.NotRegexp(t, "[<\\[`*_]|^# ", line)
			if n := strings.Count(line, "|"); n > 0 && cells > 0 {
				assert.Equal(t, cells, n, line)
			}
			cells = strings.Count(line, "|")
		}
	}
	page := output(t, "", binary, "coverage", path, "--format", "html")
	assert.Contains(t, page, "&lt;img src=x&gt;")
	assert.NotContains(t, page, "<img")
	assert.Equal(t, 1, strings.Count(page, "<script"))
}

func TestThePageSearchesInABrowser(t *testing.T) {
	t.Parallel()
	chromium, dir := fixture.Tool(t, "chromium"), t.TempDir()
	page := output(t, dir, binary, "coverage", futureHeader(t, dir, "CUresult cuFuture(void);\n"), "--format", "html")
	assert.NotRegexp(t, `\b(src|href)=|url\(|@import`, page, "the page must be self-contained")
	page += `<script>
const seen = [];
for (const [words, status] of [["CTXCREATE", ""], ["_v4 cuda_ctx", ""], ["", "missing"], ["nothing like it", ""]]) {
  for (const [id, value, event] of [["search", words, "input"], ["status", status, "change"]]) {
    document.getElementById(id).value = value;
    document.getElementById(id).dispatchEvent(new Event(event));
  }
  seen.push([...document.querySelectorAll("#symbols tbody code")].filter(e => e.checkVisibility()).map(e => e.textContent).join(" "));
}
document.title = seen.join(";");
</script>`
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + filepath.Join(dir, "profile"), "--dump-dom", write(t, dir, "page.html", page),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, args...).Output()
	require.NoError(t, err)
	assert.Equal(t, "<title>cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4 cuGreenCtxCreate;cuCtxCreate_v4;cuFuture;</title>",
		string(regexp.MustCompile(`<title>.*?</title>`).Find(dom)))
}
