"""Skill packs: folders on GitHub that the operator fetches and seeds into a workspace."""
