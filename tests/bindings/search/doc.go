// Package search tests how a library is found, asked for its version and chosen, with small libraries in invented installations.
package search
