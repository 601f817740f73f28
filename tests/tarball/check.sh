#!/bin/sh
# Tries the tarball where only a shell's usual tools may be: check.sh TARBALL TARGET
#
# TARGET is the fixture sampled-static, which needs nothing either.
set -eu
target=$2
folder=$(mktemp -d '/tmp/any place: XXXXXX')
trap 'rm -rf "$folder"' EXIT
tar -C "$folder" -xzf "$1"
cd "$folder"
ln -s memtrace-*/memtrace link
memtrace=$folder/link

expect() {
    grep -q -- "$1" "$2" || {
        echo "check.sh: $2 lacks '$1':"
        head -c 3000 "$2"
        exit 1
    }
}

echo | "$memtrace" -o exact.json -- "$target" steps >output 2>report
expect '0 events dropped; 0 stacks cut' report
expect 'hold_medium  .*sampled.c:[0-9]' report

# A background job may open its files late, and the waits below must not find the first run's words.
: >output
: >report
mkfifo input
"$target" steps <input >output &
pid=$!
exec 3>input
until grep -q ready output; do sleep 0.1; done
"$memtrace" --sample=16K -o sampled.json -p "$pid" 2>report &
tracer=$!
until grep -q tracing report; do kill -0 "$tracer" && sleep 0.1; done
echo >&3
until grep -q 'done' output; do sleep 0.1; done
kill -TERM "$tracer"
wait "$tracer"
exec 3>&-
wait "$pid"
expect '"sampler":"gate"' sampled.json
expect 'hold_medium  .*sampled.c:[0-9]' report

"$memtrace" report sampled.json -o report.html 2>output
expect '</html>' report.html
expect hold_medium report.html

# A command gets the environment as it was, and none of the tarball's libraries.
env -i LD_LIBRARY_PATH=/nowhere PATH="$PATH" env >wanted
env -i LD_LIBRARY_PATH=/nowhere PATH="$PATH" "$memtrace" -q -o env.json -- env >output 2>report
cmp wanted output
"$memtrace" -q --sample -o maps.json -- cat /proc/self/maps >output 2>report
expect stack output
! grep "$folder" output || exit 1

printf '\377\376l\0e\0a\0k\0:\0x\0\n\0' >utf-16.supp
"$memtrace" report exact.json --suppressions utf-16.supp >output 2>&1 || expect 'a clean run' output
echo "the tarball works on $(uname -rm)"
