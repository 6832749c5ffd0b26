# export ANTHROPIC_API_KEY=...
# clawplane apply -f examples/anthropic.yaml --wait
name: starter
model:
  id: anthropic/claude-opus-5
  key: {env: ANTHROPIC_API_KEY}
