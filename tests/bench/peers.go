//go:build linux && cgo

package main

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed peers.py
var peersScript string

// peers is the Python child. A peer that fails once is missing from then on.
type peers struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Scanner
	missing  map[string]string // the reason, by name
}

func startPeers(python string, names []string, stderr io.Writer) *peers {
	p := &peers{missing: map[string]string{}}
	if len(names) == 0 {
		return p
	}
	cmd := exec.Command(python, append([]string{"-c", peersScript}, names...)...)
	cmd.Stderr = stderr
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	err := cmp.Or(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		for _, name := range names {
			p.missing[name] = err.Error()
		}
		return p
	}
	p.cmd, p.requests, p.replies = cmd, requests, bufio.NewScanner(replies)
	return p
}

// ask returns a peer's answer, or nothing if it is missing.
func (p *peers) ask(name, request string) string {
	if p.missing[name] != "" {
		return ""
	}
	hung := time.AfterFunc(2*time.Minute, func() { _ = p.cmd.Process.Kill() })
	defer hung.Stop()
	fmt.Fprintln(p.requests, name, request) // if this fails, so does the read
	if !p.replies.Scan() {
		p.missing[name] = "Python has exited"
	} else if answer, ok := strings.CutPrefix(p.replies.Text(), "ok "); ok {
		return answer
	} else {
		p.missing[name] = p.replies.Text()
	}
	return ""
}

func (p *peers) versions(names []string) (versions []string) {
	for _, name := range names {
		library, _, _ := strings.Cut(name, ":")
		if version := library + " " + cmp.Or(p.ask(name, "version"), "missing"); !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	return versions
}

// time returns how long a peer takes for n operations, by its own clock.
func (p *peers) time(name string, n int) time.Duration {
	return time.Duration(must(strconv.ParseInt(cmp.Or(p.ask(name, strconv.Itoa(n)), "0"), 10, 64)))
}

func (p *peers) stop() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // it has nothing to save, and its libraries are slow to shut down
		_ = p.cmd.Wait()
	}
}
