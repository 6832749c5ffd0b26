"""Opens the Drivers that an Installation selects. Those for Kubernetes are slow to load, so they load when chosen."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from clawplane.contracts import ConfigurationDriver, SecretDriver
from clawplane.control.plane import Drivers
from clawplane.drivers.cluster import StorageOptions, open_cluster
from clawplane.drivers.compute.kubernetes.options import KubernetesOptions
from clawplane.drivers.configuration.filesystem import FilesystemConfigurations
from clawplane.drivers.configuration.postgres import PostgresConfigurations
from clawplane.drivers.iam.native import NativeIAM
from clawplane.drivers.secret.postgres import KeyFileError, PostgresSecrets, read_keys
from clawplane.server.installation.catalog import Selected
from clawplane.server.installation.compute import Clusters, Surroundings, bundled_compute
from clawplane.server.installation.development import ensure_secret_key
from clawplane.server.installation.integrations import Opening, open_integrations
from clawplane.server.installation.pins import PackageError
from clawplane.server.installation.reading import Installation
from clawplane.server.settings import SettingError
from clawplane.store.database import Database


@asynccontextmanager
async def open_drivers(installation: Installation, db: Database, surroundings: Surroundings) -> AsyncIterator[Drivers]:
    """Raises `SettingError` with a line for each problem. No cluster is called: that is for the preflight."""
    selected, problems = installation.drivers, []
    options = selected["compute"].options
    if surroundings.gateway_key_path and not (isinstance(options, KubernetesOptions) and options.gateway_routing):
        problems.append(
            f"OCC_GATEWAY_API_KEY_PATH needs gatewayRouting in {installation.source}. Add it, or unset this."
        )
    sealed = None
    if selected["secret"].id == PostgresSecrets.id:
        try:
            sealed = await _sealed_secrets(installation, db, surroundings.secret_key_path)
        except SettingError as error:
            problems += error.problems

    async with AsyncExitStack() as stack:
        clusters = await _open_clusters(installation, stack, problems)
        installed = _create_installed(installation, db, problems)
        integrations = open_integrations(Opening(installation, surroundings, clusters, problems))
        if problems:
            raise SettingError(*problems)
        configuration = installed.get("configuration") or _configurations(installation, clusters, db)
        iam = installed.get("iam") or NativeIAM(db, id=selected["iam"].id, implementation="occ/native-iam")
        secret = sealed or _kubernetes_secrets(selected["secret"], clusters)
        others = {"configuration": configuration, "iam": iam, "secret": secret} | installed | integrations
        compute = installed.get("compute") or bundled_compute(installation, clusters, surroundings, others)
        stack.push_async_callback(compute.close)
        optional = {capability: driver for capability, driver in integrations.items() if capability != "sandbox"}
        yield Drivers(iam=iam, configuration=configuration, secret=secret, compute=compute, **optional)


@asynccontextmanager
async def open_secret_driver(
    installation: Installation, db: Database, key_path: Path | None
) -> AsyncIterator[SecretDriver]:
    """For a process that needs no other."""
    selected, problems = installation.drivers["secret"], list[str]()
    if selected.id == PostgresSecrets.id:
        yield await _sealed_secrets(installation, db, key_path)
        return
    async with AsyncExitStack() as stack:
        clusters = await _open_clusters(replace(installation, drivers={"secret": selected}), stack, problems)
        if problems:
            raise SettingError(*problems)
        yield _kubernetes_secrets(selected, clusters)


async def _sealed_secrets(installation: Installation, db: Database, key_path: Path | None) -> PostgresSecrets:
    if installation.has_default_drivers:
        key_path = await ensure_secret_key(db, key_path)
    return await open_sealed_secrets(db, key_path)


def _create_installed(installation: Installation, db: Database, problems: list[str]) -> dict[str, Any]:
    drivers = {}
    for capability, each in installation.drivers.items():
        try:
            if each.package:
                drivers[capability] = each.package.create(
                    each.id, each.configuration, db, production=installation.production
                )
        except PackageError as error:
            problems.append(f"{installation.source}: drivers.{capability}.package {error}.")
    return drivers


async def open_sealed_secrets(db: Database, key_path: Path | None) -> PostgresSecrets:
    if key_path is None:
        raise SettingError("OCC_SECRET_KEY_PATH is required by secret-postgres. `openssl rand -hex 32` makes its file.")
    try:
        secrets = PostgresSecrets(db, *read_keys(key_path))
    except KeyFileError as error:
        raise SettingError(f"The file that OCC_SECRET_KEY_PATH names {error}.") from None
    if not await secrets.opens_every_value():
        raise SettingError("OCC_SECRET_KEY_PATH lacks a key that sealed stored Secrets. Add that key to its file.")
    return secrets


async def _open_clusters(installation: Installation, stack: AsyncExitStack, problems: list[str]) -> Clusters:
    """One for each distinct `authentication`."""
    from clawplane.kube.api import CredentialsError

    clusters = {}
    for capability, driver in installation.drivers.items():
        options = driver.options
        if isinstance(options, StorageOptions | KubernetesOptions) and options.authentication not in clusters:
            try:
                clusters[options.authentication] = await stack.enter_async_context(open_cluster(options.authentication))
            except CredentialsError as error:
                problems.append(f"{installation.source}: drivers.{capability}.configuration.authentication {error}")
    return clusters


def _configurations(installation: Installation, clusters: Clusters, db: Database) -> ConfigurationDriver:
    if installation.configuration_root:
        return FilesystemConfigurations(installation.configuration_root)
    selected = installation.drivers["configuration"]
    if not isinstance(selected.options, StorageOptions):
        return PostgresConfigurations(db)
    from clawplane.drivers.configuration.kubernetes import KubernetesConfigurations

    return KubernetesConfigurations(clusters[selected.options.authentication], id=selected.id)


def _kubernetes_secrets(selected: Selected, clusters: Clusters) -> SecretDriver:
    from clawplane.drivers.secret.kubernetes import KubernetesSecrets

    assert isinstance(selected.options, StorageOptions)
    return KubernetesSecrets(clusters[selected.options.authentication], id=selected.id)
