package hub

import "cmp"

// Snapshot returns the cache's folder for the revision, or "" if none of it has been downloaded.
func (r *Repo) Snapshot() string {
	commit := cmp.Or(r.commit, r.cachedCommit())
	if path := r.path("snapshots", commit); commit != "" && exists(path) {
		return path
	}
	return ""
}
