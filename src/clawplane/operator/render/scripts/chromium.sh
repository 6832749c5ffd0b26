#!/bin/bash
# Runs the image's headless Chromium with its debugging port on 9222: bash chromium.sh ARG...
#
# Chromium listens on loopback only, so socat relays to it. Neither is of use alone: when one ends, the container does.

PATH=/headless-shell:$PATH

stop() {
  local running
  mapfile -t running < <(jobs -p)
  kill "${running[@]}" 2>/dev/null
  # Chromium gets two seconds to save its profile.
  for _ in {1..20}; do
    [[ $(jobs -pr) ]] || return
    sleep 0.1
  done
  kill -KILL "${running[@]}" 2>/dev/null
}
trap stop EXIT
trap 'exit 0' INT TERM

socat TCP4-LISTEN:9222,fork,reuseaddr TCP4:127.0.0.1:9223 &
headless-shell --no-sandbox --use-gl=angle --use-angle=swiftshader --remote-debugging-port=9223 "$@" &
wait -n
