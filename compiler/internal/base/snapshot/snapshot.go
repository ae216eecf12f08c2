// Package snapshot keeps a model's files as they were when they were first read. People replace, overwrite and delete
// the files of a model that is being served, and a loaded model goes on reading them: for another shape, say.
//
// The copies lie in a few volumes, which are open files that nobody else writes to. So they take little memory, and
// another process can be given them.
package snapshot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nnc/nnc/compiler/internal/base/cache"
	"github.com/nnc/nnc/internal/room"
)

// Snapshot is safe for concurrent use.
type Snapshot struct {
	store    *cache.Cache // may be nil
	isLive   bool
	isSealed bool

	mu     sync.Mutex
	record Record
}

// Record is all of a snapshot but its open files.
type Record struct {
	Volumes []*Volume
	Places  map[string]Place // by path
	Answers map[string]string

	Identity  string
	Unsettled bool // a file had just changed, so the identity does not stand for its contents
}

// Place is a part of a volume.
type Place struct {
	Volume int   `json:"volume"`
	Offset int64 `json:"offset"`
	Size   int64 `json:"size"`
}

// New returns an empty snapshot. Large copies go to the cache's disk, where later snapshots find them. With no cache
// they stay in memory.
func New(store *cache.Cache) *Snapshot {
	return &Snapshot{store: store, record: Record{Places: map[string]Place{}, Answers: map[string]string{}}}
}

// Live returns a snapshot that copies nothing, and so keeps no promise. It is for a quick look at a model.
func Live() *Snapshot {
	s := New(nil)
	s.isLive = true
	return s
}

// Restore is the inverse of Export. The snapshot takes over the files.
func Restore(record Record, files []*os.File) (*Snapshot, error) {
	if len(files) != len(record.Volumes) {
		return nil, fmt.Errorf("a model's copy is in %d files, not %d", len(record.Volumes), len(files))
	}
	for i, v := range record.Volumes {
		v.file = files[i]
	}
	return &Snapshot{record: record, isSealed: true}, nil
}

// Export returns what another process needs to restore a sealed snapshot. The files remain the snapshot's.
func (s *Snapshot) Export() (record Record, files []*os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record, record.Volumes = s.record, nil
	for _, v := range s.record.Volumes {
		record.Volumes, files = append(record.Volumes, new(*v)), append(files, v.file)
	}
	return record, files
}

// Seal ends the snapshot's reading of the file system.
func (s *Snapshot) Seal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isSealed = true
}

// Identity stands for the contents of all the files, and is empty if nothing can.
func (s *Snapshot) Identity() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record.Unsettled {
		return ""
	}
	return s.record.Identity
}

// Recall puts a question about the file system, such as which file lies beside another, only until it has an answer.
func (s *Snapshot) Recall(question string, ask func() (string, error)) (answer string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answer, known := s.record.Answers[question]
	switch {
	case known:
	case s.isSealed:
		return "", fmt.Errorf("the model's copy does not tell %s", question)
	default:
		if answer, err = ask(); err == nil {
			s.record.Answers[question] = answer
		}
	}
	return answer, err
}

// Holds reports whether a file has been kept.
func (s *Snapshot) Holds(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, held := s.record.Places[path]
	return held
}

// Adopt takes over a file that will never change, as the one at path.
func (s *Snapshot) Adopt(path string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.Places[path], s.record.Unsettled = Place{len(s.record.Volumes), 0, info.Size()}, true
	s.record.Volumes = append(s.record.Volumes, &Volume{Size: info.Size(), file: file})
	return nil
}

// Keep copies those of the files that it does not hold yet, all into one volume. If there are several, they must be
// regular files.
func (s *Snapshot) Keep(paths ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	paths = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(paths))), func(path string) bool {
		_, held := s.record.Places[path]
		return held
	})
	if len(paths) == 0 || s.isLive {
		return nil
	}
	if s.isSealed {
		return fmt.Errorf("the model's copy lacks %s", paths[0])
	}
	var b *batch
	var volume *Volume
	err := errChanging
	for tries := 3; tries > 0 && errors.Is(err, errChanging); tries-- {
		if b, err = newBatch(paths); err == nil {
			volume, err = b.copy(s.store)
		}
	}
	if err != nil {
		return err
	}
	for i, path := range paths {
		s.record.Places[path] = Place{len(s.record.Volumes), b.offsets[i], b.sizes[i]}
	}
	s.record.Volumes = append(s.record.Volumes, volume)
	s.record.Identity = cache.Key(s.record.Identity, b.identity)
	s.record.Unsettled = s.record.Unsettled || b.identity == ""
	return nil
}

// Read returns a file's contents, which are the caller's to change.
func (s *Snapshot) Read(path string) ([]byte, error) {
	if s.isLive {
		return room.ReadFile(path)
	}
	if err := s.Keep(path); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	place := s.record.Places[path]
	if err := room.Check(int(place.Size)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	data := make([]byte, place.Size)
	_, err := io.ReadFull(io.NewSectionReader(s.record.Volumes[place.Volume].file, place.Offset, place.Size), data)
	return data, err
}

// Map returns a file's contents, read-only and until Close. Only the pages that are used take memory.
// A live snapshot maps only regular files.
func (s *Snapshot) Map(path string) ([]byte, error) {
	if s.isLive && !s.Holds(path) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }() // the mapping outlasts it, and a model may have more files than can be open
		if err := s.Adopt(path, file); err != nil {
			return nil, err
		}
	}
	if err := s.Keep(path); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	place := s.record.Places[path]
	v := s.record.Volumes[place.Volume]
	if v.mapping == nil && v.Size > 0 {
		var err error
		if v.mapping, err = unix.Mmap(int(v.file.Fd()), 0, int(v.Size), unix.PROT_READ, unix.MAP_PRIVATE); err != nil {
			return nil, fmt.Errorf("cannot map %s: %w", path, err)
		}
	}
	return slices.Clip(v.mapping[place.Offset:][:place.Size]), nil
}

// Locate says where some bytes lie, if Map gave them. A nil snapshot holds none.
func (s *Snapshot) Locate(data []byte) (Place, bool) {
	if s == nil {
		return Place{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, v := range s.record.Volumes {
		if start := address(data) - address(v.mapping); start < uintptr(len(v.mapping)) {
			return Place{i, int64(start), int64(len(data))}, true
		}
	}
	return Place{}, false
}

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }

// Evict lets the system take back the pages of some bytes, if Map gave them. They are read again if they are needed.
func (s *Snapshot) Evict(data []byte) {
	page := os.Getpagesize()
	if start := int(-address(data) % uintptr(page)); len(data) >= start+page {
		if _, isMapped := s.Locate(data); isMapped {
			// Only advice: if it fails, the pages stay.
			_ = unix.Madvise(data[start:][:(len(data)-start)/page*page], unix.MADV_DONTNEED)
		}
	}
}

// Check finds damage that the cache's copies have taken since they were opened. It reads none that is unchanged.
func (s *Snapshot) Check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.record.Volumes {
		if !v.isSound() {
			return errors.New("its copy in the cache has been damaged; load it again")
		}
	}
	return nil
}

// Close frees the copies. It may be called again, and a nil snapshot is ignored.
func (s *Snapshot) Close() (err error) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.record.Volumes {
		if v.mapping != nil {
			err = errors.Join(err, unix.Munmap(v.mapping))
		}
		_ = v.file.Close() // nothing in it is wanted any more
	}
	s.record, s.isSealed = Record{}, true
	return err
}
