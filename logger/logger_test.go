package logger_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/logger"
)

var header = logger.NewHeader(&features.Schema{
	Kind: "tile", Version: 1, Width: 2,
	Shared:    []features.Feature{{Name: "rows", Type: features.Int64}},
	PerOption: []features.Feature{{Name: "waste", Type: features.Float32}},
}, true)

// The 10 among the values is a newline in the raw data.
func records(context string, n int) (list []logger.Record) {
	for i := range n {
		list = append(list, logger.Record{Context: context, Site: fmt.Sprint("site\n", i), Options: []string{"a", "b"},
			Values: []features.Values{{-10 + 20*float64(i)}, {0.5, -2}, {1, 1}, {0}, {1}, {0}},
			Score:  features.Values{0.25}})
	}
	return list
}

func sample() []logger.Record { return append(records("first", 2), records("second", 1)...) }

func encode(t testing.TB, list []logger.Record) []byte {
	path := filepath.Join(t.TempDir(), "tile.log")
	require.NoError(t, logger.Append(path, header, list))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func store(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "tile.log")
	require.NoError(t, os.WriteFile(path, data, 0o666))
	return path
}

func TestFormatVersion1StillReads(t *testing.T) {
	for _, path := range []string{"testdata/v1.log", store(t, encode(t, sample()))} {
		log, err := logger.Read(path)
		require.NoError(t, err)
		require.Equal(t, sample(), log.Records)
		require.Equal(t, header.Schema, log.Header.Schema)
	}
}

func TestLLVMsOwnLayoutReads(t *testing.T) {
	text := `{"features":[{"name":"x","type":"int16_t","port":0,"shape":[2]}],` +
		`"score":{"name":"delta_size","type":"int8_t","port":0,"shape":[1]}}` +
		"\n{\"context\":\"f\"}\n{\"observation\":0}\n\x0a\x00\xfe\xff\n{\"outcome\":0}\n\x80\n"
	log, err := logger.Read(store(t, []byte(text+text)))
	require.NoError(t, err)
	record := logger.Record{Context: "f", Values: []features.Values{{10, -2}}, Score: features.Values{-128}}
	require.Equal(t, []logger.Record{record, record}, log.Records)
}

func TestALogCutAnywhereIsReadUpToTheCutAndCanGrowAgain(t *testing.T) {
	whole, path := encode(t, sample()), store(t, nil)
	var ends []int // of the header, and of each record
	for n := range len(sample()) + 1 {
		ends = append(ends, len(encode(t, sample()[:n])))
	}
	for length := range len(whole) {
		complete := 0
		for ends[complete+1] <= length {
			complete++
		}
		require.NoError(t, os.WriteFile(path, whole[:length], 0o666))
		if log, err := logger.Read(path); length >= ends[0] {
			require.NoError(t, err, length)
			require.Len(t, log.Records, complete)
			require.True(t, log.Cut || whole[length-1] == '\n')
		} else {
			require.Error(t, err)
		}
		require.NoError(t, logger.Append(path, header, records("later", 1)))
		log, err := logger.Read(path)
		require.NoError(t, err)
		require.Equal(t, append(sample()[:complete], records("later", 1)...), log.Records)
	}
}

func TestAppendersTakeTurns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tile.log")
	var appenders errgroup.Group
	for i := range 8 {
		appenders.Go(func() error { return logger.Append(path, header, records(fmt.Sprint(i), 700)) })
	}
	require.NoError(t, appenders.Wait())
	log, err := logger.Read(path)
	require.NoError(t, err)
	require.Len(t, log.Records, 8*700)
}

func TestAppendLeavesOtherFilesAlone(t *testing.T) {
	for _, content := range []string{"notes", strings.Replace(string(encode(t, sample())), "reward", "profit", 1)} {
		path := store(t, []byte(content))
		require.ErrorContains(t, logger.Append(path, header, sample()), path)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, content, string(after))
	}
}

func TestANewerLogIsNamedWhateverItsHeaderHolds(t *testing.T) {
	good := string(encode(t, sample()))
	newer := strings.Replace(good, `"nnc_format":1`, `"nnc_format":3`, 1)
	for _, text := range []string{`{"features":{},"nnc_format":3}` + "\n", good + newer} {
		_, err := logger.Read(store(t, []byte(text)))
		require.ErrorContains(t, err, "use a newer nnc")
	}
}

func TestALogKeepsTheMeaningOfItsChoices(t *testing.T) {
	with := func(choices ...string) logger.Header {
		return logger.NewHeader(&features.Schema{Kind: "peel", Choices: choices}, false)
	}
	path := store(t, nil)
	require.NoError(t, logger.Append(path, with("keep", "peel"), nil))
	require.ErrorContains(t, logger.Append(path, with("peel", "keep"), nil), "other features or choices")
}

func TestBadLogsAreExplained(t *testing.T) {
	good := string(encode(t, sample()))
	for message, text := range map[string]string{
		"the file is empty":   "",
		"not a training log":  "PK\x03\x04",
		"lists no features":   "{}\n",
		"CRLF":                strings.ReplaceAll(good, "\n", "\r\n"),
		"use a newer nnc":     strings.Replace(good, `"nnc_format":1`, `"nnc_format":3`, 1),
		"impossible shape":    strings.Replace(good, "[1,2]", "[4611686018427387904,4]", 1),
		"follow its schema":   strings.Replace(good, `"width":2`, `"width":3`, 1),
		"by its outcome":      strings.Replace(good, `{"outcome":1}`, `{"outcome":7}`, 1),
		"as long as the head": strings.Replace(good, "]}\n\xf6", "]}\n\xf6\xf6", 1),
	} {
		_, err := logger.Read(store(t, []byte(text)))
		require.ErrorContains(t, err, message)
		require.ErrorContains(t, err, "tile.log")
	}
}

func FuzzReader(f *testing.F) {
	f.Add(encode(f, sample()))
	f.Fuzz(func(t *testing.T, data []byte) {
		reader, err := logger.NewReader(bytes.NewReader(data))
		for err == nil {
			var record logger.Record
			if record, err = reader.Next(); err == nil {
				again := filepath.Join(t.TempDir(), "again.log")
				require.NoError(t, logger.Append(again, reader.Header, []logger.Record{record}))
			}
		}
	})
}

func episodes() []logger.Record {
	list := append(records("first", 2), sample()...)
	for i := range list {
		at := logger.Episode{Number: i / 2, Step: i % 2, Probability: 0.5, Credit: 0.125, Return: 0.25}
		list[i].Values = append(list[i].Values, at.Values()...)
	}
	return list
}

func TestFormatVersion2Reads(t *testing.T) {
	log, err := logger.Read("testdata/v2.log")
	require.NoError(t, err)
	require.Equal(t, episodes(), log.Records)
	require.Equal(t, logger.Episode{Number: 2, Probability: 0.5, Credit: 0.125, Return: 0.25}, log.Records[4].Episode())
}

func TestTheEndOfALogIsItsLastWholeEpisode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tile.log")
	require.NoError(t, logger.Append(path, logger.NewEpisodeHeader(header.Schema), episodes()))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 3, bytes.Count(data, []byte(`{"context":`)), "each episode starts a context")
	for size := range len(data) + 1 {
		require.NoError(t, os.WriteFile(path, data[:size], 0o666))
		end, err := logger.ReadEnd(path)
		require.NoError(t, err)
		if whole, err := logger.Read(path); err != nil || len(whole.Records) == 0 {
			require.True(t, end == nil || len(end.Records) == 0)
		} else {
			require.Equal(t, whole.Records[(len(whole.Records)-1)/2*2:], end.Records)
		}
	}
}
