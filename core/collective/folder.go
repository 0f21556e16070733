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

// folder is where rank 0 hands out an ID. Each other rank makes an empty file with a new name, and rank 0 writes
// the ID into it. So no rank ever reads a file of an earlier run, whatever the clocks say and however the job is named.
type folder string

func folderOf(dir, job string) folder {
	return folder(filepath.Join(dir, fmt.Sprintf(".cudagen-join-%.8x", sha256.Sum256([]byte(job)))))
}

func (f folder) failed(err error) error {
	where, _ := filepath.Abs(string(f)) // it only words the message
	return fmt.Errorf("collective: passing the ID through %s, which every rank must see (JobOptions.Dir or NCCL_COMM_ID is another way): %w", where, err)
}

func (f folder) make() error {
	if err := os.Mkdir(string(f), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// leave removes files, and the folder if no other rank has one there. Another rank may have removed either.
func (f folder) leave(files ...string) {
	for _, name := range append(files, string(f)) {
		_ = os.Remove(name)
	}
}

// lastAnswer is the ID that this process was last given. Rank 0 hands it out until its own join returns, by when this rank may
// be asking for that of the next group.
var lastAnswer atomic.Value

// ask waits for a new ID from rank 0.
func (f folder) ask(ctx context.Context) (id ID, err error) {
	var request string
	defer func() { f.leave(request) }()
	for {
		text, err := os.ReadFile(request)
		if errors.Is(err, fs.ErrNotExist) { // at first, and if a rank of an earlier join has tidied up
			request, err = f.request()
		}
		if err != nil {
			return id, f.failed(err)
		}
		if id.UnmarshalText(text) == nil { // a part of it does not pass
			if lastAnswer.Swap(id) != id {
				return id, nil
			}
			f.leave(request) // and so ask again
		}
		if !pause(ctx) {
			return id, f.failed(fmt.Errorf("rank 0 has not answered: %w", ctx.Err()))
		}
	}
}

// request returns the name of a new file, or "" if the folder was removed under it.
func (f folder) request() (string, error) {
	if err := f.make(); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(string(f), "ask")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return file.Name(), file.Close()
}

// answer gives id to whoever asks until stop is called. The context that it returns is cancelled if it cannot go on.
func (f folder) answer(ctx context.Context, id ID) (_ context.Context, stop func(), err error) {
	text, err := id.MarshalText()
	if err = errors.Join(err, f.make()); err != nil {
		return nil, nil, f.failed(err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		answered := map[string]bool{}
		for ok := true; ok; ok = pause(ctx) {
			if err := f.answerNew(text, answered); err != nil {
				cancel(f.failed(err))
			}
		}
		f.leave(slices.Collect(maps.Keys(answered))...) // those of ranks that died
	}()
	return ctx, func() { cancel(nil); <-done }, nil
}

func (f folder) answerNew(text []byte, answered map[string]bool) error {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		name := filepath.Join(string(f), entry.Name())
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
