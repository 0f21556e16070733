//go:build fast

package refused

func init() { tuned = 2 }
