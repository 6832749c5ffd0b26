"""A kubeconfig, read as every other file is. Its library would read only UTF-8, and with no limit."""

import os
from pathlib import Path
from typing import Any

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config.kube_config import ConfigNode, KubeConfigLoader

from clawplane.documents import DocumentError, read_kubeconfig

_SECTIONS = ("clusters", "contexts", "users")


async def load_kubeconfig(paths: Path, context: str | None, configuration: Configuration) -> None:
    """`paths` may list several files, as KUBECONFIG does. The first entry of each name is the one that counts."""
    merged: dict[str, Any] = {}
    entries: dict[str, dict[str, ConfigNode]] = {section: {} for section in _SECTIONS}
    for path in filter(os.path.exists, map(os.path.expanduser, str(paths).split(os.pathsep))):
        config = read_kubeconfig(Path(path)).value
        merged |= config
        for section in _SECTIONS:
            for entry in config.get(section) or ():  # its node keeps the path, from which relative ones start
                entries[section].setdefault(entry["name"], ConfigNode(section, entry, path))
    if entries["contexts"] and (context or merged.get("current-context")) not in entries["contexts"]:
        wanted = "the context that was asked for" if context else "its current-context"
        raise DocumentError(f"{paths}: lacks {wanted}; `kubectl config get-contexts` lists those that it has")
    merged |= {section: list(named.values()) for section, named in entries.items()}
    await KubeConfigLoader(merged, active_context=context, config_base_path=None).load_and_set(configuration)
