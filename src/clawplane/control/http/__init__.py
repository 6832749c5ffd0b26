"""The wire contract: how a request is checked, in what order, and how it is answered."""
