package store

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func open(t *testing.T, location string) *Store {
	t.Helper()
	s, err := Open(t.Context(), location)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// fakeS3 serves the folder "runs/a" of one bucket from memory, and returns its URL.
func fakeS3(t *testing.T) string {
	var objects sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, code string) { http.Error(w, "<Error><Code>"+code+"</Code></Error>", status) }
		stored, exists := objects.Load(r.URL.Path)
		switch {
		case !strings.HasPrefix(r.URL.Path, "/bucket/runs/a/"+format):
			refuse(http.StatusForbidden, "AccessDenied")
		case r.Method == http.MethodPut && exists && r.Header.Get("If-None-Match") == "*":
			refuse(http.StatusPreconditionFailed, "PreconditionFailed")
		case r.Method == http.MethodPut:
			data, _ := io.ReadAll(r.Body)
			objects.Store(r.URL.Path, data)
		case !exists:
			refuse(http.StatusNotFound, "NoSuchKey")
		default:
			http.ServeContent(w, r, "", time.Now(), bytes.NewReader(stored.([]byte)))
		}
	}))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	return "s3://bucket/runs/a/?region=us-east-1&use_path_style=true&endpoint=" + server.URL
}

// offerID shares no lock with other calls, so goroutines race here as processes do.
func TestAllWhoComeAtOnceSeeOneID(t *testing.T) {
	for range 10 {
		dir := t.TempDir()
		var ids [8][]byte
		var all sync.WaitGroup
		for i := range ids {
			all.Go(func() {
				offerID(filepath.Join(dir, format))
				ids[i], _ = os.ReadFile(filepath.Join(dir, format, idKey))
			})
		}
		all.Wait()
		want := open(t, dir).ID
		for _, id := range ids {
			require.Equal(t, want, string(id))
		}
	}
}

func TestWhatOneMachinePutsAnotherGets(t *testing.T) {
	dir, s3 := filepath.Join(t.TempDir(), "a store"), fakeS3(t)
	for _, locations := range [][2]string{{dir, "file://" + dir + "/"}, {s3, s3}} {
		ctx, one, other := t.Context(), open(t, locations[0]), open(t, locations[1])
		require.Equal(t, one.ID, other.ID)
		require.NotEqual(t, one.ID, open(t, t.TempDir()).ID)

		ref, err := one.PutJSON(ctx, Episodes, []int{1, 2})
		require.NoError(t, err)
		var numbers []int
		require.NoError(t, other.GetJSON(ctx, ref, &numbers))
		require.Equal(t, []int{1, 2}, numbers)
		_, err = other.Get(ctx, Episodes.refOf(nil))
		require.ErrorContains(t, err, "lacks episodes/")

		files := map[string]string{"a b/c.go": "tree.go", "twin": "tree.go", "empty": os.DevNull}
		tree, err := one.PutFiles(ctx, Corpora, files, nil)
		require.NoError(t, err)
		require.Equal(t, tree["twin"], tree["a b/c.go"])
		copied := t.TempDir()
		require.NoError(t, other.GetFiles(ctx, tree, copied))
		want, _ := os.ReadFile("tree.go")
		got, _ := os.ReadFile(filepath.Join(copied, "a b", "c.go"))
		require.Equal(t, want, got)

		_, found := other.Recall(ctx, "ratio")
		require.False(t, found)
		one.Remember(ctx, "ratio", []byte("0.5"))
		value, found := other.Recall(ctx, "ratio")
		require.True(t, found)
		require.Equal(t, "0.5", string(value))
	}
}

func TestDamageIsNeverRead(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s := open(t, dir)
	record, err := s.Put(ctx, Episodes, []byte("a rollout"))
	require.NoError(t, err)
	files := map[string]string{"file": "tree.go"}
	tree, err := s.PutFiles(ctx, Corpora, files, nil)
	require.NoError(t, err)
	s.Remember(ctx, "ratio", []byte("0.125"))
	for _, ref := range []Ref{record, tree["file"], measurements.refOf([]byte("ratio"))} {
		path := filepath.Join(dir, format, string(ref))
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(path, info.Size()-1))
	}

	_, err = s.Get(ctx, record)
	require.ErrorContains(t, err, "is damaged")
	_, found := s.Recall(ctx, "ratio")
	require.False(t, found)
	copied := t.TempDir()
	require.ErrorContains(t, s.GetFiles(ctx, tree, copied), "is damaged")
	require.NoFileExists(t, filepath.Join(copied, "file"))
	require.ErrorContains(t, s.GetFiles(ctx, Tree{"../file": record}, copied), "outside its folder")

	_, err = s.PutFiles(ctx, Corpora, files, nil)
	require.NoError(t, err)
	require.NoError(t, s.GetFiles(ctx, tree, copied), "a file that was cut short is stored again")
}

func TestVersionOneIsRead(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	s := open(t, dir)
	require.Equal(t, "SAMPLE01", s.ID)
	value, found := s.Recall(t.Context(), "ratio")
	require.True(t, found)
	require.Equal(t, "0.5", string(value))
}

var wrongLocations = map[string]string{
	"gs://bucket":               "must be a folder, file:///FOLDER or s3://",
	"s3://key:hunter2@bucket":   "must not hold credentials",
	"s3://key:hunter2/x@bucket": "not a well-formed URL",
	"s3:///folder":              "names no bucket",
	"file://shared/store":       "needs three slashes",

	"s3://bucket?endpoint=http://key:hunter2@127.0.0.1": "must not hold credentials",
}

func TestWrongLocationsAreExplainedButNotQuoted(t *testing.T) {
	for location, message := range wrongLocations {
		_, err := parse(location)
		require.ErrorContains(t, err, message)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParse(f *testing.F) {
	for location := range wrongLocations {
		f.Add(location)
	}
	f.Fuzz(func(t *testing.T, location string) {
		if u, err := parse(location); err == nil {
			require.Contains(t, []string{"file", "s3"}, u.Scheme)
			require.Nil(t, u.User)
		}
	})
}
