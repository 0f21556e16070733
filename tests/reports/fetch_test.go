package reports

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Go reads the proxy settings once a process, so this needs the built command.
func TestFetchGoesThroughTheProxy(t *testing.T) {
	answering := func(status int) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server.URL
	}
	proxy := answering(http.StatusProxyAuthRequired)
	// Go never proxies a loopback address or "localhost", but does proxy that name in capitals.
	mirror := strings.Replace(answering(http.StatusGone), "127.0.0.1", "LOCALHOST", 1)
	for noProxy, want := range map[string]string{"": "407 Proxy Authentication Required", "*": "410 Gone"} {
		fetch := exec.Command(binary, "fetch", "13.3.0", "--mirror", mirror)
		fetch.Env = append(os.Environ(), "CUDAGEN_CACHE="+t.TempDir(), "HTTP_PROXY="+proxy, "http_proxy="+proxy, "NO_PROXY="+noProxy, "no_proxy="+noProxy)
		out, err := fetch.CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), want)
	}
}
