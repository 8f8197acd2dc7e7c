#!/bin/sh
# Cargo runs this in place of rustc, for the workspace's own crates only. It adds the coverage counters
# that guide libFuzzer. Build scripts get none, since they are not linked with it.
case "${CARGO_CRATE_NAME:-}" in
melra_* | fuzz)
    exec "$@" -Cpasses=sancov-module \
        -Cllvm-args=-sanitizer-coverage-level=4 \
        -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
        -Cllvm-args=-sanitizer-coverage-pc-table \
        -Cllvm-args=-sanitizer-coverage-trace-compares
    ;;
*) exec "$@" ;;
esac
