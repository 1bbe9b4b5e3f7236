package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"

	"github.com/cenkalti/backoff/v7"

	"github.com/capbench/capbench/internal/problem"
)

const maxRedirects = 10

var (
	errUnreachable = errors.New("the Hub is out of reach")
	errDenied      = problem.BadInput("no such folder here, and the Hub denies access")
)

// remoteFile is what the Hub says of a file before it is downloaded.
type remoteFile struct {
	commit, etag string
	size         int64 // 0 if unknown
}

// describe waits for a busy Hub only if the cache cannot stand in for it.
func (r *Repo) describe(ctx context.Context, file string) (remote remoteFile, err error) {
	hasCopy := r.cachedCommit() != "" && exists(r.path("snapshots", r.cachedCommit(), file))
	err = retry(ctx, func() (err error) {
		remote, err = r.describeOnce(ctx, file, !hasCopy)
		return err
	})
	return remote, err
}

func (r *Repo) describeOnce(ctx context.Context, file string, mayWait bool) (remoteFile, error) {
	ctx, cancel := context.WithTimeout(ctx, r.describePatience)
	defer cancel()
	response, err := r.request(ctx, http.MethodHead, file, 0)
	if err != nil {
		dropped := errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF) // any other failure is likely to last
		err = fmt.Errorf("%w (%w): check the network and HF_ENDPOINT", errUnreachable, err)
		if dropped && mayWait {
			return remoteFile{}, err
		}
		return remoteFile{}, backoff.Permanent(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		return remoteFile{}, backoff.Permanent(ErrAbsent)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return remoteFile{}, backoff.Permanent(fmt.Errorf("%w (%s): check the name, and set HF_TOKEN for a private or gated model", errDenied, response.Status))
	case status >= http.StatusBadRequest:
		err := fmt.Errorf("%w (%s): try again later", errUnreachable, response.Status)
		if !mayWait {
			return remoteFile{}, backoff.Permanent(err)
		}
		return remoteFile{}, r.timed(file, response, err)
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
		return remoteFile{}, backoff.Permanent(fmt.Errorf("%w (its answer names no commit or ETag): check HF_ENDPOINT and any proxy", errUnreachable))
	}
	return remote, nil
}

func (r *Repo) request(ctx context.Context, method, file string, from int64) (*http.Response, error) {
	path := &url.URL{Path: file}
	address := fmt.Sprintf("%s/%s/resolve/%s/%s", r.endpoint, r.id, url.PathEscape(cmp.Or(r.commit, r.revision)), path.EscapedPath())
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "capbench")
	request.Header.Set("Accept-Encoding", "identity") // so that Content-Length is the file's size
	if from > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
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
