# export OPENAI_API_KEY=...
# clawplane apply -f examples/openai.yaml --wait
name: starter
model:
  id: openai/gpt-6-astra
  key: {env: OPENAI_API_KEY}
