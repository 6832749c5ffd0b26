#!/bin/sh
# Gives the agent this image's uv and uvx, unless it has its own: sh uv.sh ROOT

bin=$1/.local/bin
draft=$bin/.clawplane-draft

for name in uv uvx; do
  original=$(command -v "$name") || continue
  if [ -e "$bin/$name" ] || [ -L "$bin/$name" ]; then continue; fi
  if ! { mkdir -p "$bin" && rm -rf "$draft" && cp "$original" "$draft" && mv "$draft" "$bin/$name"; }; then
    echo "Could not copy $name to $bin"
    rm -f "$draft"
  fi
done
exit 0
