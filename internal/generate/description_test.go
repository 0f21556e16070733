package generate

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/source"
)

const (
	tone = `format = 1
[library]
header = "tone.h"
product = "Tone Box"
prefixes = ["TONE_", "tone"]
linux = ["libtone.so"]
`
	toneHeader = `typedef enum { TONE_OK, TONE_BAD } toneCode;
typedef struct { toneCode code; int line; } toneStatus;
toneCode toneOld(int x);
#define tonePlay tonePlay_v2
toneStatus tonePlay(const int *notes);
static inline int toneInline(void) { return 0; }
#ifdef __cplusplus
void toneHidden(void);
#endif
`
)

// importTone writes a description in the working folder, and the spec of a header.
func importTone(t *testing.T, description, header string, version model.Version, edit func(*model.Release)) {
	t.Helper()
	require.NoError(t, os.WriteFile("tone.toml", []byte(description), 0o666))
	require.NoError(t, os.WriteFile("tone.h", []byte(header), 0o666))
	l, err := library.Open("tone.toml")
	require.NoError(t, err)
	release, err := source.Load("tone.h", source.Options{Library: l, Release: version})
	require.NoError(t, err)
	if edit != nil {
		edit(release)
	}
	_, err = source.Store(l.Folder(), release)
	require.NoError(t, err)
}

func planTone() (*Output, string, error) {
	var notes strings.Builder
	output, err := Plan(Options{API: "tone.toml", Dir: "out", Notes: &notes})
	return output, notes.String(), err
}

func leftOut(names ...string) string {
	return "left_out = [\n{ name = '" + strings.Join(names, "', reason = 'old' },\n{ name = '") + "', reason = 'old' },\n]\n"
}

func TestMistakesThatOnlyTheHeaderShows(t *testing.T) {
	for added, want := range map[string]string{
		leftOut("toneOld", "toneInline", "toneHidden"):           "",
		leftOut("toneInline", "toneold"):                         "tone.toml:9: left_out: toneold matches nothing in any release; for the function toneOld, write that",
		leftOut("toneOld|toneGone"):                              "tone.toml:8: left_out: toneGone matches no function, typedef or macro in any release",
		leftOut("tonePlay"):                                      "for the function tonePlay_v2, write that",
		leftOut("TONE_BAD"):                                      "TONE_BAD matches no function, typedef or macro",
		`result = "toneStatus.code"`:                             "",
		`result = "toneStatus"`:                                  `tone.toml:7: result: toneStatus is a struct; name the member that says whether a call has failed: result = "toneStatus.code"`,
		`result = "int"`:                                         "tone.toml:7: result: int is a number, and only an enum can be a status; remove result",
		`result = "toneStatus.line"`:                             `tone.toml:7: result: toneStatus has no member line that is an enum of 4 bytes; name the member that says whether a call has failed: result = "toneStatus.code"`,
		`result = "toneState"`:                                   "tone.toml:7: result: the header has no enum toneState",
		`result = "toneState.code"`:                              "tone.toml:7: result: the header has no struct toneState",
		"[type]\ntoneStatus.status = 'code'":                     "tone.toml:8: toneStatus: status must name a member whose type is the result",
		"reviewed = '1.0'\n[[rule]]\nrole = 'slice'\ncount = ''": "",
	} {
		t.Chdir(t.TempDir())
		importTone(t, tone+added, toneHeader, 1000, nil)
		if _, _, err := planTone(); want == "" {
			require.NoError(t, err, added)
		} else {
			require.ErrorContains(t, err, want, added)
		}
	}
}

func TestASpecThatDoesNotListWhatItLeftOutStillOpens(t *testing.T) {
	t.Chdir(t.TempDir())
	importTone(t, tone+leftOut("toneOld"), toneHeader, 1000, func(r *model.Release) { r.LeftOut = nil })
	_, _, err := planTone()
	require.NoError(t, err)

	require.NoError(t, os.WriteFile("tone.toml", []byte(tone+leftOut("toneplay_v2")), 0o666))
	_, _, err = planTone()
	require.ErrorContains(t, err, "for the function tonePlay_v2")
}

func TestOtherPatternsThatMatchNothingAreReported(t *testing.T) {
	t.Chdir(t.TempDir())
	importTone(t, tone+"handles = ['toneHandle']\ngroups = [{ name = 'a', func = 'toneplay.*' }]", toneHeader, 1000, nil)
	_, notes, err := planTone()
	require.NoError(t, err)
	assert.Contains(t, notes, "tone.toml:7: handles: toneHandle matches no typedef")
	assert.Contains(t, notes, "tone.toml:8: groups: toneplay.* matches no function")
}

func TestASecondSignatureNeedsAVersionFunction(t *testing.T) {
	t.Chdir(t.TempDir())
	changed := strings.Replace(toneHeader, "int x", "double x", 1) + "int toneVersion(void);"
	importTone(t, tone, toneHeader+"int toneVersion(void);", 1000, nil)
	importTone(t, tone, changed, 1010, nil)
	_, _, err := planTone()
	require.ErrorContains(t, err, "version: toneOld has another signature in 1.1, which its symbol does not tell")

	importTone(t, tone+"version = 'toneVersion'", changed, 1010, nil)
	output, _, err := planTone()
	require.NoError(t, err)
	assert.Contains(t, string(output.files["functions.gen.go"]), "// Since Tone Box 1.1.\n//\n//\ttoneCode toneOld(double x)")
	assert.Contains(t, string(output.files["functions.gen.go"]), "func OldToneBox1_1(")
}

func TestARunThatAnotherHasOvertakenWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("api.txt", []byte("# format 1\n"), 0o666))
	plan := func(o Options) *Output {
		o.Dir, o.Notes = "out", io.Discard
		output, err := Plan(o)
		require.NoError(t, err)
		return output
	}
	newest, older := plan(Options{API: "nvrtc", Ledger: "api.txt"}), plan(Options{API: "nvrtc", Ledger: "api.txt", MaxVersion: 12040})
	other := plan(Options{API: "nvjitlink"})
	require.NoError(t, newest.Write())
	want := contents(t)
	require.ErrorContains(t, older.Write(), "api.txt was changed while this run worked")
	require.ErrorContains(t, other.Write(), "holds the bindings of nvrtc.h")
	assert.Equal(t, want, contents(t))
}
