// Package spec embeds the files that cudagen generates from: each release's facts, the overrides and the ledger of names.
// It exists for the cudagen command; programs that use a GPU do not import it.
package spec

import "embed"

// Files holds this folder's data files.
//
//go:embed cuda nvrtc overrides.toml api.txt
var Files embed.FS
