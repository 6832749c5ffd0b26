"""The bodies of the HTTP API: one schema per resource, shared by the server, the client and OpenAPI."""
