// Package spec embeds the files that cudagen generates from: a folder for each library, with its description, overrides,
// ledger of names and the facts of each release; the defaults of a description; and stand-ins for the toolkit's headers.
// It exists for the cudagen command; programs that use a GPU do not import it.
package spec

import "embed"

// Files holds this folder's data files.
//
//go:embed defaults.toml include */*.toml */*.json */api.txt
var Files embed.FS

// Driver holds the facts of the release that the simulated driver is compiled against. It stands alone so that a test
// binary does not carry the rest.
//
//go:embed cuda/13.3.json
var Driver []byte
