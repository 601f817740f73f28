"""The benchmark: memtrace beside its peers. `make bench` runs it."""
