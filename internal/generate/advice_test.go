package generate

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/source"
)

func TestEveryChoiceOfTheAdviceCanBeFollowed(t *testing.T) {
	const header = "#include <wchar.h>\ntypedef void *toneFile;\n"
	for declaration, want := range map[string]string{
		"void toneF(toneFile p, int n);":     `handles = ["toneFile"] under [library], and import again`,
		"void toneF(char *p, int n);":        `fill.p = "n" with text = ["p"] with capacity = N`,
		"void toneF(wchar_t *p, int n);":     `fill.p = "n" with text = ["p"] with capacity = N`,
		"void toneF(const float *p, int n);": `keep = ["p"]`,
		"void toneF(struct tm *p, int n);":   `out = ["p"] with type.p = "tm[N] *"`,
	} {
		t.Chdir(t.TempDir())
		follow := func(entry string) (string, error) {
			importTone(t, strings.Replace(tone, `"TONE_", `, "", 1)+entry, header+declaration, 1000, nil)
			_, notes, err := planTone()
			return notes, err
		}
		notes, err := follow("")
		require.NoError(t, err)
		choices := strings.Split(regexp.MustCompile(`(?m)^ +<(.*)>$`).FindStringSubmatch(notes)[1], " | ")
		assert.Contains(t, choices, want)
		for _, choice := range choices {
			entry, isKey := strings.CutSuffix(choice, " under [library], and import again")
			if !isKey {
				entry = "[func.toneF]\n" + strings.NewReplacer(" with ", "\n", "[N]", "[4]", "= N", "= 4").Replace(choice)
			}
			notes, err = follow(entry)
			require.NoError(t, err, choice)
			assert.Empty(t, notes, choice)
		}
	}
}

func TestAChoiceThatIsHalfFollowedSaysWhatIsLeft(t *testing.T) {
	t.Chdir(t.TempDir())
	importTone(t, tone, toneHeader+"void toneName(char *p, int n);", 1000, nil)
	for entry, want := range map[string]string{
		`out = ["p"] with type.p = "char[4] *"`: `tone.toml:8: "with" joins the entries of one choice`,
		"out = ['p']\ntype.p = 'char[N] *'":     "still has its N",
		"fill.p = 'n'\ncapacity = N\n":          "tone.toml:9: write a number in place of N",
		"slice.p = 'n'\ntext = ['p']":           "make it a fill, with a capacity",
	} {
		require.NoError(t, os.WriteFile("tone.toml", []byte(tone+"[func.toneName]\n"+entry), 0o666))
		_, _, err := planTone()
		require.ErrorContains(t, err, want)
	}
}

func TestAForgottenStatusIsReported(t *testing.T) {
	for _, test := range []struct{ added, header, want string }{
		{"", toneHeader, `add result = "toneCode"`},
		{"", strings.Replace(toneHeader, "toneCode toneOld", "void toneOld", 1), `add result = "toneStatus.code"`},
		{`result = ""`, toneHeader, ""},
		{"", strings.Replace(toneHeader, "TONE_OK", "TONE_BOOK", 1), ""},
	} {
		t.Chdir(t.TempDir())
		importTone(t, tone+test.added, test.header, 1000, nil)
		_, notes, err := planTone()
		require.NoError(t, err)
		assert.Equal(t, test.want, regexp.MustCompile(`add result = "[^"]*"`).FindString(notes))
	}
}

func TestAnotherLibrarysResultIsNoStatus(t *testing.T) {
	const header = "#include <cuda.h>\ntypedef struct { CUresult driver; } toneStatus;\ntoneStatus toneA(void);"
	for result, want := range map[string]string{
		"toneStatus":        "toneStatus is a struct; no member can say that a call has failed",
		"toneStatus.driver": "CUresult belongs to another library",
	} {
		t.Chdir(t.TempDir())
		importTone(t, tone+"result = '"+result+"'", header, 1000, nil)
		_, _, err := planTone()
		require.ErrorContains(t, err, want)
	}
}

func TestAHeaderThatIsNotReadNamesTheKeyToChange(t *testing.T) {
	for _, test := range []struct{ file, header, want string }{
		{"include/tone2/tone.h", toneHeader, `name it as a program includes it: header = "tone2/tone.h"`},
		{"include/tone.h", "static void toneA(void);", "see to defines at tone.toml"},
		{"include/tone.h", "void toneA(u_long a);", "see to stand_ins at tone.toml"},
	} {
		t.Chdir(t.TempDir())
		require.NoError(t, os.MkdirAll("include/tone2", 0o777))
		require.NoError(t, os.WriteFile(test.file, []byte(test.header), 0o666))
		require.NoError(t, os.WriteFile("tone.toml", []byte(tone), 0o666))
		l, err := library.Open("tone.toml")
		require.NoError(t, err)
		_, err = source.Load(".", source.Options{Library: l, Release: 1000})
		require.ErrorContains(t, err, test.want)
	}
}
