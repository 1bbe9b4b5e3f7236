package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/sys/atomicfile"
)

const (
	describeTimeout = 20 * time.Second
	maxRedirects    = 10
)

var (
	errUnreachable = errors.New("the Hub is out of reach")
	errDenied      = problem.BadInput("no such folder here, and the Hub denies access")
)

// remoteFile is what the Hub says of a file before it is downloaded.
type remoteFile struct {
	commit, etag string
	size         int64 // 0 if unknown
}

func (r *Repo) describe(ctx context.Context, file string) (remoteFile, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	response, err := r.request(ctx, http.MethodHead, file)
	if err != nil {
		return remoteFile{}, fmt.Errorf("%w (%w): check the network and HF_ENDPOINT", errUnreachable, err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		return remoteFile{}, ErrAbsent
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return remoteFile{}, fmt.Errorf("%w (%s): check the name, and set HF_TOKEN for a private or gated model", errDenied, response.Status)
	case status >= http.StatusBadRequest:
		return remoteFile{}, fmt.Errorf("%w (%s): try again later", errUnreachable, response.Status)
	}

	header := response.Header
	remote := remoteFile{
		commit: header.Get("X-Repo-Commit"),
		etag:   strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), "W/"), `"`),
	}
	if remote.size, err = strconv.ParseInt(header.Get("X-Linked-Size"), 10, 64); err != nil && response.StatusCode == http.StatusOK {
		remote.size = max(response.ContentLength, 0)
	}
	// Both become file names.
	if !hexPattern.MatchString(remote.commit) || !tagPattern.MatchString(remote.etag) {
		return remoteFile{}, fmt.Errorf("%w (its answer names no commit or ETag): check HF_ENDPOINT and any proxy", errUnreachable)
	}
	return remote, nil
}

func (r *Repo) request(ctx context.Context, method, file string) (*http.Response, error) {
	path := &url.URL{Path: file}
	address := fmt.Sprintf("%s/%s/resolve/%s/%s", r.endpoint, r.id, url.PathEscape(cmp.Or(r.commit, r.revision)), path.EscapedPath())
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "capbench")
	request.Header.Set("Accept-Encoding", "identity") // so that Content-Length is the file's size
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch elsewhere := next.URL.Host != request.URL.Host; {
		case len(via) > maxRedirects:
			return errors.New("too many redirects")
		case method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "":
			return http.ErrUseLastResponse // only the Hub, not the store behind it, knows the commit and the digest
		case elsewhere:
			next.Header.Del("Authorization")
		}
		return nil
	}}
	return client.Do(request)
}

// download saves the file as blob if it arrives whole and matches its digest.
func (r *Repo) download(ctx context.Context, file string, remote remoteFile, blob string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(r.patience, func() { cancel(fmt.Errorf("no data for %v", r.patience)) })
	defer stalled.Stop()

	err := atomicfile.Write(blob, func(w io.Writer) error {
		response, err := r.request(ctx, http.MethodGet, file)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		var done int64
		watch := writerFunc(func(piece []byte) {
			stalled.Reset(r.patience)
			if done += int64(len(piece)); r.progress != nil {
				r.progress(file, done, remote.size)
			}
		})
		digest, checkable := remote.digest()
		if _, err := io.Copy(io.MultiWriter(w, digest, watch), response.Body); err != nil {
			return err
		}
		if (remote.size > 0 && done != remote.size) || (checkable && hex.EncodeToString(digest.Sum(nil)) != remote.etag) {
			return errors.New("the contents do not match the Hub's size and digest")
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("the download failed (%w): run the command again", err)
	}
	return nil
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

type writerFunc func([]byte)

func (f writerFunc) Write(piece []byte) (int, error) {
	f(piece)
	return len(piece), nil
}
