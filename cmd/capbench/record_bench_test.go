package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/capbench/capbench/internal/testkit"
	"github.com/capbench/capbench/records"
)

// longRecord repeats one real campaign of the built-in arms, under new ids, until there are that many legs.
func longRecord(b *testing.B, legs int) (dir, anID string, aLeg records.Line) {
	dir = b.TempDir()
	id := decode[listedCampaign](b, capbench(b, "run", "--device", "cpu", "--model", "seeded:tiny", "--record", dir, "--json").exits(b, 0)).ID
	entries, _, err := records.Load(dir, id)
	testkit.Must(b, err)
	campaign := testkit.Read(b, recordFile(dir))
	file, err := os.Create(recordFile(dir))
	testkit.Must(b, err)
	out := bufio.NewWriter(file)
	for done := 0; done < legs; done += len(entries[0].Legs) {
		anID = fmt.Sprintf("%s%08x", id[:len(id)-8], done)
		_, _ = out.Write(bytes.ReplaceAll(campaign, []byte(id), []byte(anID))) // Flush has the error
	}
	testkit.Must(b, out.Flush())
	testkit.Must(b, file.Sync())
	testkit.Must(b, file.Close())
	return dir, anID, records.Line{Kind: records.KindLeg, ID: "appended", Leg: &entries[0].Legs[len(entries[0].Legs)-1]}
}

// BenchmarkLongRecord times whole commands on 100,000 legs, beside reading the file and doing nothing with it, and
// an append beside one to an empty record.
func BenchmarkLongRecord(b *testing.B) {
	dir, id, leg := longRecord(b, 100_000)
	read := func(b *testing.B) time.Duration {
		start := time.Now()
		file, err := os.Open(recordFile(dir))
		testkit.Must(b, err)
		defer file.Close()
		size, err := io.Copy(io.Discard, file)
		testkit.Must(b, err)
		b.ReportMetric(float64(size)/1e6, "file-MB")
		return time.Since(start)
	}
	for _, c := range []struct {
		name string
		args []string
	}{
		{"list", []string{"record", "list"}}, {"list-json", []string{"record", "list", "--json"}},
		{"md", []string{"report", id, "--format", "md"}}, {"html", []string{"report", id, "--format", "html"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var peak float64
			for b.Loop() {
				command := capbenchProcess(b, append(c.args, "--record", dir)...)
				testkit.Must(b, command.Run())
				peak = max(peak, peakBytes(command.ProcessState.SysUsage().(*syscall.Rusage)))
			}
			b.ReportMetric(peak/1e6, "peak-MB")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/read(b).Seconds(), "×read")
		})
	}
	for _, c := range [][2]string{{"append", dir}, {"append-to-empty", b.TempDir()}} {
		b.Run(c[0], func(b *testing.B) {
			writer, err := records.Create(c[1])
			testkit.Must(b, err)
			for b.Loop() {
				testkit.Must(b, writer.Append(leg))
			}
		})
	}
}

// BenchmarkSite builds a site of 3,000 campaigns of the built-in arms, each with its logs, beside copying those logs
// with cp.
func BenchmarkSite(b *testing.B) {
	const campaigns = 3000
	dir := b.TempDir()
	id := decode[listedCampaign](b, capbench(b, "run", "--device", "cpu", "--model", "seeded:tiny", "--record", dir, "--json").exits(b, 0)).ID
	first, logs := testkit.Read(b, recordFile(dir)), filepath.Join(dir, "logs")
	file, err := os.OpenFile(recordFile(dir), os.O_WRONLY|os.O_APPEND, 0)
	testkit.Must(b, err)
	for i := range campaigns - 1 {
		next := fmt.Sprintf("%s%08x", id[:len(id)-8], i)
		_, err := file.Write(bytes.ReplaceAll(first, []byte(id), []byte(next)))
		testkit.Must(b, errors.Join(err, os.CopyFS(filepath.Join(logs, next), os.DirFS(filepath.Join(logs, id)))))
	}
	testkit.Must(b, file.Close())

	var out string
	var usage *syscall.Rusage
	for b.Loop() {
		out = b.TempDir()
		command := capbenchProcess(b, "report", "--format", "site", "--out", out, "--record", dir)
		testkit.Must(b, command.Run())
		usage = command.ProcessState.SysUsage().(*syscall.Rusage)
	}
	start := time.Now()
	testkit.Must(b, exec.Command("cp", "-R", logs, b.TempDir()).Run())
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/time.Since(start).Seconds(), "×cp-logs")
	b.ReportMetric(time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds(), "cpu-s")
	b.ReportMetric(peakBytes(usage)/1e6, "peak-MB")
	size := int64(0)
	testkit.Must(b, filepath.Walk(out, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	}))
	b.ReportMetric(float64(size)/1e6, "site-MB")
	b.ReportMetric(float64(len(testkit.Read(b, filepath.Join(out, "index.html"))))/1e3, "index-kB")
}

func peakBytes(usage *syscall.Rusage) float64 {
	if runtime.GOOS == "darwin" { // which alone counts in bytes
		return float64(usage.Maxrss)
	}
	return 1024 * float64(usage.Maxrss)
}
