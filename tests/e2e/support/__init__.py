"""What the end-to-end tests and the benchmarks share: the cluster, its tools, and real servers."""
