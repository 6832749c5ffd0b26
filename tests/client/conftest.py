from tests.client.shared_plane import live_plane, shared_plane

__all__ = ["live_plane", "shared_plane"]
