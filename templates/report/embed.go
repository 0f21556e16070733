// Package report lays out cudagen's reports: a report's data goes in, and text, Markdown, JSON or HTML comes out.
// Each layout is a file here, named for its report and its format.
package report

import (
	"embed"
	"encoding/json"
	"fmt"
	htmltemplate "html/template"
	"io"
	"text/tabwriter"
	"text/template"
)

//go:embed *.tmpl
var layouts embed.FS

// Format is a form that a report can take.
type Format string

// The formats. JSON needs no layout, so every report has it.
const (
	Text     Format = "text"
	Markdown Format = "markdown"
	JSON     Format = "json"
	HTML     Format = "html"
)

// Write lays out data as the report called name.
func Write[T any](w io.Writer, name string, format Format, data T) error {
	if format == JSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(data)
	}
	file := fmt.Sprintf("%s.%s.tmpl", name, format)
	if format == HTML {
		layout, err := htmltemplate.New(file).Funcs(functions).ParseFS(layouts, file)
		if err != nil {
			return err
		}
		return layout.Execute(w, data)
	}
	layout, err := template.New(file).Funcs(functions).ParseFS(layouts, file)
	if err != nil {
		return err
	}
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) // a tab in a layout ends a cell
	if err := layout.Execute(columns, data); err != nil {
		return err
	}
	return columns.Flush()
}
