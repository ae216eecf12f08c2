package cluster

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nnc/nnc/cmd/internal/corpus"
)

func TestTwoCorporaAreNeverAtWorkTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bench, opened := newWorkbench(4), 0
		var entered []string
		leaves := make(chan func(), 4)
		enter := func(key string) {
			go func() {
				_, leave, err := bench.enter(t.Context(), key, func() (*corpus.Corpus, error) {
					opened++
					return &corpus.Corpus{}, nil
				})
				assert.NoError(t, err)
				leaves <- func() {
					entered = append(entered, key)
					leave()
				}
			}()
			synctest.Wait()
		}
		for _, key := range []string{"models", "models", "clang", "models"} {
			enter(key)
		}
		for _, together := range []int{2, 1, 1, 1} {
			require.Len(t, leaves, together)
			(<-leaves)()
			synctest.Wait()
		}
		require.Equal(t, []string{"models", "models", "clang", "models"}, entered)
		require.Equal(t, 2, opened)
		require.NoError(t, bench.close())
	})
}
