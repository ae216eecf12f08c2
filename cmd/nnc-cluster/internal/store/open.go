package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"

	"github.com/nnc/nnc/internal/outfile"
)

// Every key begins with the format's version, so that versions can share a bucket.
const format = "nnc-store-1/"

const idKey = "id"

const openLimit = 5 * time.Second

// Open reaches the store at a folder, a file:// URL or an s3:// URL, and checks that it can be written and read.
func Open(ctx context.Context, location string) (*Store, error) {
	u, err := parse(location)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, openLimit, fmt.Errorf("no answer in %v", openLimit))
	defer cancel()
	s := &Store{name: u.Path}
	if u.Scheme == s3blob.Scheme {
		s.name = "s3://" + u.Host + u.Path // the query is left out of messages
		s.bucket, err = openS3(ctx, u)
	} else {
		s.bucket, err = openFolder(ctx, u)
	}
	if err == nil {
		s.bucket = blob.PrefixedBucket(s.bucket, format)
		if err = s.identify(ctx); err != nil {
			err = errors.Join(err, s.Close())
		}
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the store %s: %w", s.name, err)
	}
	return s, nil
}

// parse never quotes the location, which might hold a password.
func parse(location string) (*url.URL, error) {
	if !strings.Contains(location, "://") {
		return &url.URL{Scheme: fileblob.Scheme, Path: location}, nil
	}
	u, err := url.Parse(location)
	if err != nil {
		return nil, errors.New("-store is not a well-formed URL")
	}
	switch {
	case u.Scheme != fileblob.Scheme && u.Scheme != s3blob.Scheme:
		return nil, errors.New("-store must be a folder, file:///FOLDER or s3://BUCKET/FOLDER")
	case u.User != nil || strings.Contains(u.Query().Get("endpoint"), "@"):
		return nil, errors.New("-store must not hold credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case u.Scheme == s3blob.Scheme && u.Host == "":
		return nil, errors.New("-store names no bucket")
	case u.Scheme == fileblob.Scheme && u.Host == ".":
		u.Host, u.Path = "", "."+u.Path
	case u.Scheme == fileblob.Scheme && u.Host != "" && u.Host != "localhost":
		return nil, errors.New("-store needs three slashes, as in file:///shared/store, or none")
	}
	return u, nil
}

func openS3(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	// The store has checksums of its own, and the SDK would log each answer that lacks one of S3's.
	query := u.Query()
	query.Set("response_checksum_validation", "when_required")
	u.RawQuery = query.Encode()
	bucket, err := blob.OpenBucket(ctx, u.String())
	if folder := strings.Trim(u.Path, "/"); err == nil && folder != "" {
		bucket = blob.PrefixedBucket(bucket, folder+"/")
	}
	return bucket, err
}

func openFolder(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	// Only the last folder is made: a missing parent is more likely a share that is not mounted.
	if err := os.Mkdir(u.Path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) && !u.Query().Has("create_dir") {
		return nil, err
	}
	// A blob appears by renaming, which cannot cross from the local disk to a share.
	opener := fileblob.URLOpener{Options: fileblob.Options{NoTempDir: true, Metadata: fileblob.MetadataDontWrite}}
	bucket, err := opener.OpenBucketURL(ctx, u)
	if err == nil {
		offerID(filepath.Join(u.Path, format))
	}
	return bucket, err
}

func newID() []byte { return []byte(rand.Text()[:8]) }

// offerID gives a folder an ID unless it has one. A bucket in a folder would look and then rename, so that two
// processes could each see their own. A link fails if the name is taken, even on a share. Other failures show in
// identify, which also stands in where the file system has no links.
func offerID(dir string) {
	id := filepath.Join(dir, idKey)
	draft := id + "." + rand.Text()
	if _, err := os.Stat(id); err != nil && os.MkdirAll(dir, 0o777) == nil && outfile.Write(draft, newID()) == nil {
		_ = os.Link(draft, id)
		_ = os.Remove(draft)
	}
}

// identify reads the store's ID, which the first process to come makes up.
func (s *Store) identify(ctx context.Context) error {
	err := s.bucket.WriteAll(ctx, idKey, newID(), &blob.WriterOptions{IfNotExist: true})
	code := gcerrors.Code(err)
	if code != gcerrors.OK && code != gcerrors.FailedPrecondition && code != gcerrors.AlreadyExists {
		return err
	}
	id, err := s.bucket.ReadAll(ctx, idKey)
	s.ID = fmt.Sprintf("%.8s", id)
	return err
}
