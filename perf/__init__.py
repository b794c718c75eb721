"""The workloads of `--perf`. One pytest run of this folder is one session; see docs/perf.md."""
