// Package checksum finds damage in weights, at about the speed of memory.
//
// The checksum of some bytes is the sum of the XXH64 of each block of them, seeded with the block's number. So cores
// can share the work, and a reader can take each block while it is in cache. nnc_checksum.h computes the same.
package checksum

import (
	"io"
	"runtime"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"
)

// BlockBytes is fixed by saved folders.
const BlockBytes = 256 << 10

// Of returns the checksum of the first size bytes of a file.
func Of(file io.ReaderAt, size int64) (uint64, error) { return Read(file, size, nil) }

// Read is Of that also copies the bytes into memory, unless that is nil.
func Read(file io.ReaderAt, size int64, memory []byte) (uint64, error) {
	// Clearing a fresh huge page is much of the cost, so two cores seldom meet in one.
	const share = 16 * BlockBytes
	var next atomic.Int64
	var sum atomic.Uint64
	var group errgroup.Group
	for range min(int64(runtime.GOMAXPROCS(0)), (size+share-1)/share) {
		group.Go(func() error {
			var buffer []byte
			if memory == nil {
				buffer = make([]byte, BlockBytes)
			}
			for end := next.Add(share); end-share < size; end = next.Add(share) {
				for at := end - share; at < min(end, size); at += BlockBytes {
					if memory != nil {
						buffer = memory[at:]
					}
					block := buffer[:min(BlockBytes, size-at)]
					if count, err := file.ReadAt(block, at); count < len(block) {
						return err
					}
					hash := xxhash.NewWithSeed(uint64(at / BlockBytes))
					_, _ = hash.Write(block) // it cannot fail
					sum.Add(hash.Sum64())
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return sum.Load(), err
}
