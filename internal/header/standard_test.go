package header

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
)

func TestWhereAnIncludedTypeComesFrom(t *testing.T) {
	for _, test := range []struct{ name, description, header, beside, want string }{
		{"standard C", "", "#include <stddef.h>\nvoid toneA(wchar_t c);", "", "wchar_t C 4"},
		{"POSIX", "", "#include <sys/socket.h>\nvoid toneA(off_t n, struct sockaddr *a, struct timespec *t);", "",
			"off_t POSIX 8, sa_family_t POSIX 2, sockaddr POSIX 16, time_t C 8, timespec C 16"},
		{"the results of division", "", "#include <stdlib.h>\ndiv_t toneA(lldiv_t d);", "", "div_t C 8, lldiv_t C 16"},
		{"in quotes", "", "#include \"time.h\"\nvoid toneA(time_t t);", "", "time_t C 8"},
		{"the header's own comes first", "", "#include <stdlib.h>\ntypedef short key_t;\nvoid toneA(key_t k);", "", "key_t  2"},
		{"also before the include", "", "typedef short key_t; struct iovec { char c; };\n#include <stdlib.h>\nvoid toneA(key_t k, struct iovec v);", "", "key_t  2, iovec  1"},
		{"and so do its macros", "", "#define CHAR_BIT (8)\n#include <stdint.h>\n#define true (!0)\nvoid toneA(void);", "", ""},
		{"a stand-in for stddef.h", `stand_ins."stddef.h" = "typedef short wchar_t; typedef char tone_t;"`,
			"#include <stddef.h>\nvoid toneA(wchar_t c, tone_t t, size_t n);", "", "wchar_t  2, tone_t  1"},
		{"a stand-in for stdint.h", `stand_ins."stdint.h" = "typedef unsigned long size_t; typedef uint16_t tone_t;"`,
			"#include \"stdint.h\"\nvoid toneA(tone_t t, size_t n);", "", "tone_t  2"},
		{"a stand-in that repeats what is built in", `stand_ins."sys/socket.h" = "typedef long ssize_t; struct timespec { long tv_sec, tv_nsec; };"`,
			"#include <stdlib.h>\n#include <sys/socket.h>\nssize_t toneA(struct timespec *t);", "", "ssize_t  8, timespec  16"},
		{"the driver's", "", "#include <cuda.h>\nvoid CUDAAPI toneA(CUcontext c, CUuuid *u);", "typedef int CUcontext;", "CUcontext cuda 8, CUuuid cuda 16"},
		{"the driver's real header", `real = ["cuda.h"]`, "#include <cuda.h>\nvoid toneA(CUcontext c);", "typedef int CUcontext;", "CUcontext  4"},
	} {
		t.Run(test.name, func(t *testing.T) {
			l, err := library.Parse("tone.toml", []byte("format = 1\n[library]\nheader = 'tone.h'\nproduct = 'Tone'\nlinux = ['libtone.so']\n"+test.description))
			require.NoError(t, err)
			folder := fstest.MapFS{"tone.h": {Data: []byte(test.header)}, "cuda.h": {Data: []byte(test.beside)}}
			release, err := Parse(Input{Library: l, FS: folder, File: "tone.h", Version: 1000})
			require.NoError(t, err)
			var types []string
			for _, d := range release.Types {
				types = append(types, fmt.Sprint(d.Name, " ", d.From, " ", d.Size))
			}
			assert.Equal(t, test.want, strings.Join(types, ", "))
		})
	}
}
