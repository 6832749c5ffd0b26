#!/bin/sh
# Installs CPython on the volume, unless it is there: sh python.sh ROOT REPORT_FILE
#
# An agent without Python is better than no agent, so a failure ends in the report and not in the exit status.

version=3.12
bin=$1/.local/bin
report=$2
export UV_PYTHON_INSTALL_DIR="$1/.local/python"

finish() {
  printf '{"failed": [%s]}' "$1" >"$report"
  exit 0
}

fail() {
  echo "$1"
  finish "{\"name\": \"python\", \"reason\": \"$1; see the log of init-python\"}"
}

# Points $bin/$1 at $2, in place of an earlier link but of nothing else.
link() {
  if [ -L "$bin/$1" ] || [ ! -e "$bin/$1" ]; then ln -sfn "$2" "$bin/$1"; fi
}

is_installed() {
  [ -f "$bin/python3" ] && [ -x "$bin/python3" ]
}

download() {
  for pause in 0 2 5; do
    sleep "$pause"
    timeout -k 2 75 uv python install --no-config "$version" && return
  done
  return 1
}

is_installed && finish ""
download || fail "uv could not download CPython $version"

mkdir -p "$bin"
for python in "$UV_PYTHON_INSTALL_DIR/cpython-$version".*/bin/python3; do
  # python3 comes last, because it stands for the whole.
  [ -x "$python" ] && link python "$python" && link python3 "$python"
done
is_installed || fail "CPython $version could not be linked into .local/bin"
finish ""
