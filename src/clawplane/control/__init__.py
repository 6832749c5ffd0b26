"""The control plane: a folder for each feature, with its route table in `routes.py`."""
