//go:build linux && cgo

package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
)

type options struct {
	run, driver, python      string
	rounds, shrink           int
	profile, json, from, svg string
}

func main() {
	serveStart()
	serveLoad()
	var o options
	var names []string
	for _, p := range plans {
		names = append(names, p.name)
	}
	flag.StringVar(&o.run, "run", "", "`regexp` that selects among the groups "+strings.Join(names, ", "))
	flag.StringVar(&o.driver, "driver", "libcuda.so.1", "the driver's `library`")
	flag.StringVar(&o.python, "python", "python3", "the `interpreter` that has the peers")
	flag.IntVar(&o.rounds, "rounds", 21, "timed rounds for each case")
	flag.IntVar(&o.shrink, "shrink", 1, "divide batches and large sizes by `n`, for a trial")
	flag.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile to `file`")
	flag.StringVar(&o.json, "json", "", "write the results to `file`")
	flag.StringVar(&o.from, "from", "", "measure nothing, and report the results in `file`")
	flag.StringVar(&o.svg, "svg", "", "write a chart to `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(o, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(o options, stdout, progress io.Writer) error {
	r, err := o.results(progress)
	if err != nil {
		return err
	}
	writeTables(stdout, r)
	if o.json != "" {
		var text []byte
		if text, err = json.Marshal(r); err == nil {
			err = os.WriteFile(o.json, append(text, '\n'), 0o644)
		}
	}
	if o.svg != "" {
		err = errors.Join(err, os.WriteFile(o.svg, []byte(chart(r)), 0o644))
	}
	for _, g := range r.Groups {
		if g.Error != "" {
			err = errors.Join(err, fmt.Errorf("%s: %s", g.Name, g.Error))
		}
	}
	return err
}

func (o options) results(progress io.Writer) (*results, error) {
	if o.from != "" {
		return readResults(o.from)
	}
	if o.rounds < 1 || o.shrink < 1 {
		return nil, errors.New("-rounds and -shrink must be at least 1")
	}
	pattern, err := regexp.Compile(o.run)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	selected := slices.DeleteFunc(slices.Clone(plans), func(p plan) bool { return !pattern.MatchString(p.name) })
	if len(selected) == 0 {
		return nil, fmt.Errorf("no group matches %q; -help lists them", o.run)
	}
	if o.profile != "" {
		file, err := os.Create(o.profile)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, err
		}
		defer pprof.StopCPUProfile()
	}
	return measure(o, selected, progress)
}
