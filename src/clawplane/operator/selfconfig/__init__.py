"""Changes that an agent asks for in its own instance."""
