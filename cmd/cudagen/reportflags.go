package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/source"
	"github.com/cudagen/cudagen/templates/report"
)

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value T
	words []string
}

// choiceFlag adds such a flag, with shell completion, and returns where its value will be.
func choiceFlag[T ~string](cmd *cobra.Command, name string, value T, usage string, allowed ...T) *T {
	c := &choice[T]{value: value}
	for _, word := range allowed {
		c.words = append(c.words, string(word))
	}
	cmd.Flags().Var(c, name, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.words, cobra.ShellCompDirectiveNoFileComp)))
	return &c.value
}

func (c *choice[T]) String() string { return string(c.value) }

func (c *choice[T]) Type() string { return strings.Join(c.words, "|") }

func (c *choice[T]) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("choose one of %s", strings.Join(c.words, ", "))
	}
	c.value = T(word)
	return nil
}

func formatFlag(cmd *cobra.Command, allowed ...report.Format) *report.Format {
	return choiceFlag(cmd, "format", report.Text, "the form of the report", allowed...)
}

// versionFlag adds a flag that takes a release such as 13.2.
func versionFlag(cmd *cobra.Command, value *model.Version, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error { return value.UnmarshalText([]byte(text)) })
}

// apiFlag adds the flag that chooses the library.
func apiFlag(cmd *cobra.Command) *string {
	api := cmd.Flags().String("api", library.Default().Name, "the `API`: "+strings.Join(library.Shipped(), ", ")+", or a description FILE.toml")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("api", cobra.FixedCompletions(library.Shipped(), cobra.ShellCompDirectiveDefault)))
	return api
}

const releaseUsage = "the release `X.Y` of a header that does not state it"

// sourceReader loads the sources of a report as its flags say.
type sourceReader struct {
	cmd *cobra.Command
	source.Options
}

func newSourceReader(cmd *cobra.Command) *sourceReader {
	r := &sourceReader{cmd: cmd}
	api := apiFlag(cmd)
	versionFlag(cmd, &r.Release, "release", releaseUsage)
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		r.Library, err = library.Open(*api)
		return err
	}
	return r
}

func (r *sourceReader) load(arg string) (*model.Release, error) {
	options := r.Options
	options.Notes = r.cmd.ErrOrStderr()
	if _, err := model.ParseVersion(arg); err == nil {
		options.Release = 0 // --release is for the header that a built-in release is compared with
	}
	return source.Load(arg, options)
}
