package userlibrary

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

func TestADescribedLibraryIsCalledAsItsRulesSay(t *testing.T) {
	m := newModule(t, "widget")
	m.run(fixture.Tool(t, "gcc"), "-shared", "-fPIC", "-I", filepath.Join(fixture.Root(t), "spec/include"), "-o", "libwidget.so.2", "widget.c")
	assert.Equal(t, `awaiting review, and bound with C's pointers as Raw (1):
  widget.h:30: widgetUnclear: parameter "count" is unreviewed; read its documentation, keep one choice of each <...>, join the lists of one role, and add:
    [func.widgetUnclear]
    <slice.count = "COUNT" | out = ["count"] | inout = ["count"] | out = ["count"] with type.count = "int[N] *" | device = ["count"] | keep = ["count"] | address = ["count"]>
left out (1):
  widget.h:32: widgetPrint cannot be bound: it takes a variable number of arguments
warnings (1):
  widget.toml: nothing checks the place or the type of 2 scalars, such as widgetAddEx: alpha; add entries to the list scalar
`, m.run("cudagen", "generate", "--api", "widget.toml", "widget.h", "-o", "widget"))
	assert.Contains(t, m.read("widget/doc.gen.go"), "//   - widgetPrint cannot be bound: it takes a variable number of arguments\n")
	assert.Equal(t, `version 2.3 <nil>
stamped 100 <nil>
not stamped true widget: widgetCreate: config was not made by NewConfig: WIDGET_STATUS_BAD_VALUE
shared types 123 <nil>
room 5 <nil>
terminated 303 <nil>
host (1+2i) (2+14i) <nil>
device <nil>
widget: widgetAdd_v2: result is on the host, and mode says the device: WIDGET_STATUS_BAD_VALUE
untyped host [4 34 9] <nil>
untyped device <nil>
widget: widgetAddEx: alpha is neither on the host nor on the device: WIDGET_STATUS_BAD_VALUE
widget: widgetAddEx: alpha is too large for a scalar: WIDGET_STATUS_BAD_VALUE
allocations 0
raw 2 <nil>
true widget: the library of Widget 2.3 does not export widgetUnexported
`, m.run("go", "run", "main.go"))
}

func TestANumberIsNoStampForAMemberOfAnotherName(t *testing.T) {
	m := newModule(t, "widget")
	right := m.read("widget.toml")
	generate := func(more string) string {
		m.write("widget.toml", strings.Replace(right, "initializers = [", `initializers = [{ macro = "WIDGET_TAG_STAMP", type = "widgetTag_t"`+more+" }, ", 1))
		return m.run("cudagen", "generate", "--api", "widget.toml", "widget.h", "-o", "widget")
	}
	assert.Contains(t, generate(""), `WIDGET_TAG_STAMP is not put in widgetTag_t.enabled, which is not named like a stamp; if it is one, add member = "enabled"`)
	assert.NotContains(t, m.read("widget/structs.gen.go"), "r.Enabled =")
	assert.NotContains(t, generate(`, member = "enabled"`), "WIDGET_TAG_STAMP")
	assert.Contains(t, m.read("widget/structs.gen.go"), "r.Enabled = 16777220")
}

func TestAWrongDescriptionGetsItsFileLineAndFix(t *testing.T) {
	m := newModule(t, "widget")
	right := m.read("widget.toml")
	for _, c := range []struct{ old, new, want string }{
		{`"widget.h"`, `"gadget.h"`, "no gadget.h in this folder"},
		{`["WIDGET_VERSION"]`, `["WIDGET_RELEASE"]`, "does not define WIDGET_RELEASE as a number such as 130200; if the header is right, see to version_macros at widget.toml:14"},
		{`version_macros = ["WIDGET_VERSION"]`, "", "give the release, as in --release 13.2; if the header is right, see to version_macros at widget.toml:11"},
		{`"widgetStatus_t"`, `"widgetResult"`, "widget.toml:17: result: the header has no enum widgetResult; name the one that its functions return"},
		{`"WIDGET_STATUS_BAD_VALUE"`, `"WIDGET_STATUS_SUCCESS"`, "widget.toml:19: invalid: WIDGET_STATUS_SUCCESS is no failure of widgetStatus_t; name the value"},
		{`"widgetGetVersion"`, `"widgetVersion"`, "widget.toml:20: version: the header declares no function widgetVersion; name the one"},
		{`"widgetGetVersion"`, `"widgetGetSizes"`, "widget.toml:20: version: widgetGetSizes must have one signature in every release, and take (int *)"},
		{`"widgetGetVersion"`, `"widgetVersion"` + "\nown = ['widget_api.h']", "note: widget.toml:21: own: there is no widget_api.h beside widget.h"},
		{`["WIDGET_VERSION"]` + "\nversion_units = [10000, 100]", `["WIDGET_MAJOR", "WIDGET_MINOR"]`, "widget.toml:19: version: widgetGetVersion reports one number; say what"},
		{`"widget"]`, `"wigdet"]`, `widget.toml:16: prefixes: no name in any release starts with "wigdet"; correct it`},
		{`"WIDGET_STATUS_"`, `"WIDGET_ERROR_"`, `widget.toml:18: error_prefix: no name in any release starts with "WIDGET_ERROR_"`},
		{`reviewed = "2.3"`, "", `widget.toml:11: reviewed: rules hold only up to the release that they were read against; add it, as in reviewed = "2.3"`},
		{`type = "widgetConfig_t"`, `type = "widgetOptions_t"`, "widget.toml:23: initializers: no macro that matches WIDGET_CONFIG_INITIALIZER has its struct widgetOptions_t"},
		{`"x", role = "device"`, `"y", role = "device"`, "widget.toml:4: this rule matches no pointer that earlier rules and entries leave; correct it"},
		{`"x", role = "device"`, `"x", role = "gpu"`, `widget.toml:4: "gpu" is not a role; give role as one of address, borrowed, device,`},
		{`"x", role = "device"`, `"x", roll = "device"`, `widget.toml:4: unknown key "roll"; correct its spelling`},
		{`"x", role = "device"`, `"*x", role = "device"`, `widget.toml:4: "*x" is not a regular expression`},
		{`role = "scalar"`, `role = "out"`, `widget.toml:5: widgetAddEx: parameter "alpha" points to const void, which cannot be copied; give it a type, or list it under address; narrow this rule`},
		{`place = "mode"`, `place = "node"`, "scalar: this entry matches no scalar that earlier ones leave"},
		{`place = "mode"`, `place = "widgetGetVersion(mode, ?)"`, "scalar: widgetGetVersion must be a function with one signature, and be given all its arguments"},
		{`place = "mode"`, `place = "widgetGetSizes(?)"`, `"?" cannot be given to widgetGetSizes as size_t *`},
		{`place = "mode"`, `type = "mode"`, "place goes with host and device"},
		{`["WIDGET_ON_HOST"]`, `["WIDGET_HOST"]`, `scalar: no release has the constant "WIDGET_HOST"`},
		{"[[scalar]]", "[[scalar]]\ntype = 'mode'\n[[scalar]]", "scalar_types: no constant has a type"},
		{`terminated = ["data"]`, `recount = "WIDGET_STATUS_BAD_VALUE"`, "widgetRead: recount is for a function that returns a result code, and has one slice whose count is a pointer"},
		{`terminated = ["data"]`, `thread = "locks"`, `widgetRead: thread is "begins" or "ends"`},
		{"[const]", "[type]\nwidgetConfig_t.stamp.version = 'WIDGET_MAJOR'\n[const]", "stamp needs a member of the struct and a constant"},
		{"[const]", "[constants]", `widget.toml:25: unknown key "constants"`},
		{"[const]", "stand_ins.'cuComplex.h' = '#if'\n[const]", "see to stand_ins at widget.toml:25"},
	} {
		require.Contains(t, right, c.old)
		m.write("widget.toml", strings.Replace(right, c.old, c.new, 1))
		out, err := m.try("cudagen", "generate", "--api", "widget.toml", ".", "-o", "widget")
		require.EqualError(t, err, "exit status 2", c.new)
		assert.Contains(t, out, c.want)
		assert.NoDirExists(t, filepath.Join(m.dir, "widget"))
	}
}
