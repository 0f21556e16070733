package kernels

import (
	"regexp"
	"slices"
	"strings"
)

// This file reads from a source's text what the compiler does not report. None of it can make a binding wrong.

var (
	// A line that is not the start of the declaration below it.
	endsDeclaration = regexp.MustCompile(`^$|^#|^//|\*/$|[;{}]\s*(//.*)?$|^(public|private|protected)\s*:`)
	commentMarks    = regexp.MustCompile(`^(//+!?|/\*+!?|\*+( |$)) ?|\s*\*+/$`)
)

// commentAbove returns the comment that ends right above a declaration, given the line of its name.
func commentAbove(lines []string, line int) string {
	trimmed := func(i int) string { return strings.TrimSpace(lines[i]) }
	end := min(line-1, len(lines))
	for end > 0 && !endsDeclaration.MatchString(trimmed(end-1)) {
		end--
	}
	start := max(end, 0)
	if start > 0 && !strings.HasPrefix(trimmed(start-1), "//") && strings.HasSuffix(trimmed(start-1), "*/") {
		for start--; start > 0 && !strings.Contains(lines[start], "/*"); {
			start--
		}
		if !strings.HasPrefix(trimmed(start), "/*") {
			return "" // it belongs to the code before it
		}
	} else {
		for start > 0 && strings.HasPrefix(trimmed(start-1), "//") {
			start--
		}
	}
	var comment []string
	for i := start; i < end; i++ {
		comment = append(comment, commentMarks.ReplaceAllString(trimmed(i), ""))
	}
	return strings.Trim(strings.Join(comment, "\n"), "\n")
}

var trailingComment = regexp.MustCompile(`^(?:[^"/]|"[^"]*"|/[^/*])*(?://[/!]?<?(.*)|/\*[*!]?<?(.*?)\*/\s*$)`)

// commentOf returns the comments of a declaration that takes one line: the one right above it, and the one at its end.
func commentOf(lines []string, line int) string {
	if line < 1 || line > len(lines) {
		return ""
	}
	var above, beside string
	if line > 1 && endsDeclaration.MatchString(strings.TrimSpace(lines[line-2])) {
		above = commentAbove(lines, line)
	}
	if m := trailingComment.FindStringSubmatch(lines[line-1]); m != nil {
		beside = strings.TrimSpace(m[1] + m[2])
	}
	return strings.Trim(above+"\n"+beside, "\n")
}

var (
	parameterList = regexp.MustCompile(`\(([^(){};]*)\)\s*\{`)
	nameless      = regexp.MustCompile(`//.*|/\*(?s:.*?)\*/|<[^<>]*>`)
	lastName      = regexp.MustCompile(`\w\s+(\w+)\s*$`)
)

// parameterName returns what the definition that starts at a line seems to call one of its parameters.
func parameterName(lines []string, line, index, count int) string {
	text := strings.Join(lines[min(max(line-1, 0), len(lines)):], "\n")
	head, _, _ := strings.Cut(nameless.ReplaceAllString(text, " "), "{")
	if list := parameterList.FindStringSubmatch(head + "{"); list != nil && strings.Count(list[1], ",") == count-1 {
		if m := lastName.FindStringSubmatch(strings.Split(list[1], ",")[index]); m != nil {
			return m[1]
		}
	}
	return ""
}

var scopeToken = regexp.MustCompile(`//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\bnamespace\s+([\w:]+)\s*\{|[{}]`)

// namespacesAt returns the named namespaces that seem to be open where a line has a name.
func namespacesAt(lines []string, line int, name string) []string {
	if line < 1 || line > len(lines) {
		return nil
	}
	last := lines[line-1]
	if at := regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`).FindStringIndex(last); at != nil {
		last = last[:at[0]]
	}
	text := strings.Join(lines[:line-1], "\n") + "\n" + last
	if !strings.Contains(text, "namespace") {
		return nil
	}
	var open []string
	for _, token := range scopeToken.FindAllStringSubmatch(text, -1) {
		if token[0] == "{" || token[1] != "" {
			open = append(open, token[1])
		} else if token[0] == "}" && len(open) > 0 {
			open = open[:len(open)-1]
		}
	}
	return slices.DeleteFunc(strings.Split(strings.Join(open, "::"), "::"), func(name string) bool { return name == "" })
}

var kernelTemplate = regexp.MustCompile(`//.*|/\*(?s:.*?)\*/|(?m:^)[ \t]*(template\s*<[^;{}\\]*\b__global__\b[^;{}\\]*\{)`)

// kernelTemplates returns the first and the last line of each head of a definition that seems to be a kernel's template.
func kernelTemplates(lines []string) (heads [][2]int) {
	text := strings.Join(lines, "\n")
	if !strings.Contains(text, "template") {
		return nil
	}
	lineAt := func(offset int) int { return 1 + strings.Count(text[:offset], "\n") }
	for _, match := range kernelTemplate.FindAllStringSubmatchIndex(text, -1) {
		if match[2] >= 0 {
			heads = append(heads, [2]int{lineAt(match[2]), lineAt(match[3])})
		}
	}
	return heads
}
