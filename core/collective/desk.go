package collective

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

// desk is a folder through which rank 0 hands out an ID. Each other rank makes an empty file with a new name, and rank 0 writes
// the ID into it. So no rank ever reads a file of an earlier run, whatever the clocks say and however the job is named.
type desk string

func deskOf(dir, job string) desk {
	return desk(filepath.Join(dir, fmt.Sprintf(".cudagen-join-%.8x", sha256.Sum256([]byte(job)))))
}

func (d desk) failed(err error) error {
	where, _ := filepath.Abs(string(d)) // it only words the message
	return fmt.Errorf("collective: passing the ID through %s, which every rank must see (JobOptions.Dir or NCCL_COMM_ID is another way): %w", where, err)
}

func (d desk) make() error {
	if err := os.Mkdir(string(d), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// leave removes files, and the folder if no other rank has one there. Another rank may have removed either.
func (d desk) leave(files ...string) {
	for _, name := range append(files, string(d)) {
		_ = os.Remove(name)
	}
}

// lastAnswer is the ID that this process was last given. Rank 0 hands it out until its own join returns, by when this rank may
// be asking for that of the next group.
var lastAnswer atomic.Value

// ask waits for a new ID from rank 0.
func (d desk) ask(ctx context.Context) (id ID, err error) {
	var request string
	defer func() { d.leave(request) }()
	for {
		text, err := os.ReadFile(request)
		if errors.Is(err, fs.ErrNotExist) { // at first, and if a rank of an earlier join has tidied up
			request, err = d.request()
		}
		if err != nil {
			return id, d.failed(err)
		}
		if id.UnmarshalText(text) == nil { // a part of it does not pass
			if lastAnswer.Swap(id) != id {
				return id, nil
			}
			d.leave(request) // and so ask again
		}
		if !pause(ctx) {
			return id, d.failed(fmt.Errorf("rank 0 has not answered: %w", ctx.Err()))
		}
	}
}

// request returns the name of a new file, or "" if the folder was removed under it.
func (d desk) request() (string, error) {
	if err := d.make(); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(string(d), "ask")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return file.Name(), file.Close()
}

// answer gives id to whoever asks until stop is called. The context that it returns is cancelled if it cannot go on.
func (d desk) answer(ctx context.Context, id ID) (_ context.Context, stop func(), err error) {
	text, err := id.MarshalText()
	if err = errors.Join(err, d.make()); err != nil {
		return nil, nil, d.failed(err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		answered := map[string]bool{}
		for ok := true; ok; ok = pause(ctx) {
			if err := d.answerNew(text, answered); err != nil {
				cancel(d.failed(err))
			}
		}
		d.leave(slices.Collect(maps.Keys(answered))...) // those of ranks that died
	}()
	return ctx, func() { cancel(nil); <-done }, nil
}

func (d desk) answerNew(text []byte, answered map[string]bool) error {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		name := filepath.Join(string(d), entry.Name())
		if answered[name] || !entry.Type().IsRegular() {
			continue
		}
		answered[name] = true
		if err := overwrite(name, text); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// overwrite does not bring back the file of a rank that has given up.
func overwrite(name string, text []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(50 * time.Millisecond):
		return true
	}
}
