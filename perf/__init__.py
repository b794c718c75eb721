"""The workloads of `--perf`. One pytest run of this folder is one session of runner/measure.py."""
