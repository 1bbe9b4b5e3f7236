package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v7"
)

// partialSuffix is our own, since Hugging Face's client may be writing a file of the same contents.
const partialSuffix = ".capbench.incomplete"

var errSpoiled = errors.New("the contents do not match the Hub's size and digest")

// A transfer is one file on its way into the cache. Its holder has the file's lock.
type transfer struct {
	*Repo
	name    string
	remote  remoteFile
	partial *os.File
	sum     hash.Hash
	done    int64
	stalled *time.Timer
}

// download saves the file as blob once it is whole and matches its digest. It goes on from where a broken connection
// or an earlier command stopped.
func (r *Repo) download(ctx context.Context, file string, remote remoteFile, blob string) error {
	if err := os.MkdirAll(filepath.Dir(blob), 0o777); err != nil {
		return err
	}
	partial, err := os.OpenFile(blob+partialSuffix, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	t := &transfer{Repo: r, name: file, remote: remote, partial: partial}
	err = errors.Join(t.finish(ctx), partial.Sync(), partial.Close())
	if err == nil {
		return os.Rename(partial.Name(), blob)
	}
	if t.done == 0 || errors.Is(err, errSpoiled) {
		_ = os.Remove(partial.Name()) // the next try would only find the same
	}
	return fmt.Errorf("the download failed (%w): run the command again", err)
}

func (t *transfer) finish(ctx context.Context) (err error) {
	sum, checkable := t.remote.digest()
	t.sum = sum
	if checkable { // without a digest, nothing would show that what was left belongs to this file
		t.done, err = io.Copy(t.sum, t.partial)
	} else {
		err = t.restart()
	}
	if err != nil {
		return err
	}
	resumed := t.done > 0
	// A round of tries that got further earns another.
	for furthest := int64(-1); t.done > furthest && ctx.Err() == nil && (t.done < t.remote.size || t.remote.size == 0); {
		furthest = t.done
		if err = retry(ctx, func() error { return t.fetchRest(ctx) }); err == nil {
			break
		}
	}
	switch whole := t.remote.size == 0 || t.done == t.remote.size; {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && (!whole || t.remote.size == 0):
		return err
	case whole && (!checkable || hex.EncodeToString(t.sum.Sum(nil)) == t.remote.etag):
		return nil
	case resumed && t.restart() == nil:
		return t.finish(ctx)
	}
	return errSpoiled
}

func (t *transfer) restart() error {
	t.sum, _ = t.remote.digest()
	t.done = 0
	return t.partial.Truncate(0)
}

func (t *transfer) fetchRest(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t.stalled = time.AfterFunc(t.patience, func() { cancel(fmt.Errorf("no data for %v", t.patience)) })
	defer t.stalled.Stop()

	response, err := t.request(ctx, http.MethodGet, t.name, t.done)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var from int64
	_, _ = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-", &from) // a whole file has none
	switch status := response.StatusCode; {
	case status == http.StatusPartialContent && from == t.done:
	case status == http.StatusOK: // the server does not take ranges
		err = t.restart()
	case status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable:
		err = errors.Join(errors.New(response.Status), t.restart())
	default:
		err = t.timed(t.name, response, errors.New(response.Status))
	}
	if err == nil {
		_, err = io.Copy(t, response.Body)
	}
	return err
}

// Write takes the next piece of the file.
func (t *transfer) Write(piece []byte) (int, error) {
	t.stalled.Reset(t.patience)
	written, err := t.partial.Write(piece)
	t.sum.Write(piece[:written])
	t.done += int64(written)
	if err != nil {
		return written, backoff.Permanent(err) // as on a full disk
	}
	if t.progress != nil {
		t.progress(t.name, t.done, t.remote.size)
	}
	return written, nil
}

// digest returns the hash that the ETag is the sum of: SHA-256 for large files, git's blob id for small ones.
func (f remoteFile) digest() (digest hash.Hash, checkable bool) {
	if len(f.etag) == 2*sha256.Size {
		return sha256.New(), true
	}
	digest = sha1.New()
	fmt.Fprintf(digest, "blob %d\x00", f.size)
	return digest, f.size > 0 && hexPattern.MatchString(f.etag)
}
