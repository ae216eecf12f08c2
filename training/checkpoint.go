package training

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/nnc/nnc/internal/network"
	"github.com/nnc/nnc/internal/outfile"
	"github.com/nnc/nnc/internal/policyfile"
	"github.com/nnc/nnc/modelrunner"
)

// A checkpoint file is this line, then the gob of a checkpoint in gzip, whose checksum shows damage.
const (
	checkpointHeader  = "nnc checkpoint %d\n"
	checkpointVersion = 2
)

// A checkpoint is the whole state of a run between two iterations.
type checkpoint struct {
	Settings               map[string]string
	Training, Validation   []string
	SetAside               []string
	Networks, BestNetworks []*network.Network
	Domains                map[string]modelrunner.Domain
	Learners               learners
	History                []Iteration
	Finished               bool
}

func (c *checkpoint) best() (best Iteration) {
	for _, iteration := range c.History {
		if iteration.Best {
			best = iteration
		}
	}
	return best
}

func (c *checkpoint) last() (last Iteration) {
	if len(c.History) > 0 {
		last = c.History[len(c.History)-1]
	}
	return last
}

func (c *checkpoint) isValidatedOnItself() bool {
	return slices.ContainsFunc(c.Validation, func(module string) bool { return slices.Contains(c.Training, module) })
}

// A workspace is the folder beside a policy in which one trainer at a time keeps its state.
type workspace struct {
	dir       string
	lock      *flock.Flock
	scratches int
}

func workspaceOf(policy string) string { return filepath.Clean(policy) + ".training" }

// checkNoRun refuses a policy's folder if writing there would destroy what a run of training has left.
func checkNoRun(policy string) error {
	w := workspace{dir: workspaceOf(policy)}
	if stored, err := w.load(); !errors.Is(err, os.ErrNotExist) {
		run := "a run"
		if err == nil && stored.Finished {
			run = "a finished run"
		} else if err == nil {
			run = "an unfinished run"
		}
		return fmt.Errorf("%s holds %s: resume it, choose another folder, or delete both it and %s to start again",
			w.dir, run, policy)
	}
	// The checkpoint may have been deleted, or lie beside another name of the folder.
	if _, info, err := policyfile.Read(policy); err == nil && info.Training["iteration"] != "" {
		return fmt.Errorf("%s holds a trained policy, with no checkpoint to resume in %s: "+
			"choose another folder, or delete it",
			policy, w.dir)
	}
	return nil
}

func openWorkspace(policy string) (*workspace, error) {
	if name := filepath.Base(policy); name == "." || name == ".." {
		return nil, fmt.Errorf("%q cannot hold a policy: name a folder for it", policy)
	}
	w := &workspace{dir: workspaceOf(policy)}
	if err := outfile.MkdirAll(w.dir); err != nil {
		return nil, err
	}
	w.lock = flock.New(filepath.Join(w.dir, "lock"))
	if locked, err := w.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another process is training %s", policy)
	}
	return w, nil
}

func (w *workspace) close() error { return errors.Join(w.clearScratch(), w.lock.Close()) }

func (w *workspace) newScratch() string {
	w.scratches++
	return filepath.Join(w.dir, "scratch", strconv.Itoa(w.scratches))
}

func (w *workspace) clearScratch() error { return os.RemoveAll(filepath.Join(w.dir, "scratch")) }

func (w *workspace) save(state *checkpoint) error {
	file := bytes.NewBuffer(fmt.Appendf(nil, checkpointHeader, checkpointVersion))
	packer, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
	if err := errors.Join(gob.NewEncoder(packer).Encode(state), packer.Close()); err != nil {
		return err
	}
	if err := outfile.Write(filepath.Join(w.dir, "checkpoint"), file.Bytes()); err != nil {
		return err
	}
	return errors.Join(w.saveEvents(state.History), w.saveCurves(state.History))
}

func (w *workspace) load() (*checkpoint, error) {
	path := filepath.Join(w.dir, "checkpoint")
	contents, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, version := bytes.NewReader(contents), 0
	if _, err := fmt.Fscanf(file, checkpointHeader, &version); err != nil {
		return nil, fmt.Errorf("%s is not a checkpoint of nnc's", path)
	}
	if version > checkpointVersion {
		return nil, fmt.Errorf("%s has format version %d, and this nnc reads up to %d: use a newer nnc",
			path, version, checkpointVersion)
	}
	state, err := decodeCheckpoint(file)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%v): delete it and the policy to start again", path, err)
	}
	if version < 2 { // each iteration was one update
		for i := range state.History {
			state.History[i].Updates = i
		}
	}
	return state, nil
}

func decodeCheckpoint(packed io.Reader) (*checkpoint, error) {
	unpacker, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(unpacker)
	if err != nil {
		return nil, err
	}
	state := &checkpoint{}
	return state, gob.NewDecoder(bytes.NewReader(plain)).Decode(state)
}
