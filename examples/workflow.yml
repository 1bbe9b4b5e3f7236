# A GitHub Actions workflow for an engine's repository. It times each change against the commit before it, in one
# paired campaign, fails on a regression, and publishes main's record as a site on the gh-pages branch.
#
# Save it as .github/workflows/benchmark.yml, and workflow-campaign.yaml as .github/capbench.yaml. It expects a
# runner with a GPU and with capbench on its PATH, and a gh-pages branch that GitHub Pages serves.
name: benchmark

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  measure:
    # A fork's code must not run on your machine unread.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0

      - name: Name the base
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        # A first push has no commit before it, and a forced one may have dropped it.
        run: git update-ref refs/capbench/base "$(git rev-parse -q --verify "$BASE^{commit}" || git rev-parse -q --verify HEAD^ || git rev-parse HEAD)"

      - name: Forget builds that are two weeks old
        run: find ~/.cache/capbench/revisions -mindepth 1 -maxdepth 1 -mtime +14 -exec rm -rf {} + || true

      - name: Measure and gate
        run: |
          capbench run .github/capbench.yaml --record new-record --strict --max-regression 2%

      - name: Summarize
        if: ${{ !cancelled() }}
        run: |
          capbench report --record new-record --strict --max-regression 2% --format md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: new-record
          path: new-record

  publish:
    # A failed campaign is published too: the site marks it.
    if: ${{ !cancelled() && github.event_name == 'push' }}
    needs: measure
    runs-on: [self-hosted, linux]
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          ref: gh-pages
          fetch-depth: 0 # the histories are drawn in the order of main's commits
      - uses: actions/download-artifact@v8
        with:
          name: new-record
          path: new-record

      - name: Add to the record, and draw it
        run: |
          capbench record merge new-record
          capbench record verify
          capbench report --format site --out . --out speed.svg

      - name: Push
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          rm -r new-record
          git add --all
          git commit -m "Record the benchmark of $GITHUB_SHA"
          # If another run pushed first, git keeps the lines of both records, and this run's pages.
          git pull --rebase --strategy-option theirs
          git push
