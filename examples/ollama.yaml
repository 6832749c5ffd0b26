# ollama pull gemma4
# clawplane apply -f examples/ollama.yaml --wait
name: starter
model:
  id: ollama/gemma4
  baseUrl: http://127.0.0.1:11434 # with no /v1: tools work only on Ollama's own API
  api: ollama
