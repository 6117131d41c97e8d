// Package atomicfile writes files whole or not at all.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

// Check reports whether [Write] could create path, and leaves nothing behind.
// It lets a long run refuse a bad path before it starts.
func Check(path string) error {
	temp, _, err := createBeside(path)
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Remove(temp.Name()))
}

// Write replaces path with what fill writes. If anything fails, path is untouched.
func Write(path string, fill func(io.Writer) error) error {
	temp, target, err := createBeside(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(temp)
	err = fill(buffered)
	if err == nil {
		err = errors.Join(buffered.Flush(), temp.Sync())
	}
	if err = errors.Join(err, temp.Close()); err == nil {
		err = os.Rename(temp.Name(), target)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write %s: %w", path, err), os.Remove(temp.Name()))
	}
	return nil
}

// createBeside opens a new file in the folder of the file that path leads to.
func createBeside(path string) (temp *os.File, target string, err error) {
	target = path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}
	mode := fs.FileMode(0o666)
	if info, err := os.Stat(target); err == nil {
		if !info.Mode().IsRegular() {
			return nil, "", failure.Inputf("cannot write %s: it is not a regular file", path).
				WithHint("name a file; to print the result, use standard output")
		}
		mode = info.Mode().Perm()
	}
	name := filepath.Join(filepath.Dir(target), ".mlx5ctl-"+rand.Text()+".tmp")
	temp, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, "", failure.Inputf("cannot write %s: %w", path, errors.Unwrap(err)).
			WithHint("choose a path in a folder that exists and that you may write to")
	}
	return temp, target, nil
}
