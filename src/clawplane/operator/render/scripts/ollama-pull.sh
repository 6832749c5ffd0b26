#!/bin/sh
# Pulls models through a temporary server: sh ollama-pull.sh MODEL...
#
# A model that cannot be pulled must not keep the agent from starting, so the exit status is always 0.

ollama serve &
server=$!
trap 'kill "$server" 2>/dev/null; wait "$server"; exit 0' EXIT
trap 'exit' INT TERM

patience=60
until ollama list >/dev/null 2>&1; do
  patience=$((patience - 1))
  if [ "$patience" -eq 0 ] || ! kill -0 "$server" 2>/dev/null; then
    echo "The Ollama server did not start, so no model was pulled"
    exit
  fi
  sleep 1
done

for model in "$@"; do
  # In the background, because the shell attends to a signal only while it waits.
  ollama pull -- "$model" &
  wait "$!" || echo "Could not pull $model"
done
