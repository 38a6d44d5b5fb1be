package main

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/bench/report"
)

// TestBucketSmoke fails, through the run, if a row or a record is missing.
func TestBucketSmoke(t *testing.T) {
	t.Parallel()
	const small = "-phases bucket -rows 20000 -loads 1 -bucket-delay 1ms -bucket-calls 1 -bucket-steady 1s -bucket-records 5000"
	results := mustRun(t, small)
	if s3 := results.Bucket.S3; s3.Steady.Puts == 0 || len(s3.Cold) == 0 || len(s3.FetchMegabytes) == 0 {
		t.Errorf("something was not measured: %+v", s3)
	}
	if markdown := report.Markdown(results); !strings.HasPrefix(markdown, "# Benchmark of S3") || !strings.Contains(markdown, "This run differs") {
		t.Errorf("the report is:\n%s", markdown)
	}
}
