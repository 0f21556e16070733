package collective

// Apart keeps this process's ranks from seeing those of others, as if it were on a machine of its own.
func Apart(folder string) { rollFolder = folder }
