"""Each Secret's value as a Kubernetes Secret in its tenant's namespace, where a pod can mount it."""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

from clawplane.contracts import DependencyUnavailableError, SecretDriver, SecretRecord
from clawplane.drivers.cluster import DOMAIN, Cluster, digest, ownership
from clawplane.drivers.stored_object import StoredObject
from clawplane.kube.kinds import SECRET, Key
from clawplane.kube.values import secret_data

KEY = "value"


@dataclass
class KubernetesSecrets(SecretDriver):
    cluster: Cluster
    _: KW_ONLY
    id: str
    implementation: str = "occ/kubernetes-secret"
    deletes_without_location: bool = True

    async def create(self, secret: SecretRecord, value: str) -> Mapping[str, str]:
        named = {f"{DOMAIN}/secret-name": secret.name}
        made = await self._stored(secret).create(named, type="Opaque", data=secret_data({KEY: value}))
        namespace, name = Key.of(made)
        return {"namespaceName": namespace, "name": name, "key": KEY, "uid": made["metadata"]["uid"]}

    async def update(self, secret: SecretRecord, value: str) -> None:
        stored = self._stored(secret)
        await stored.replace(await stored.require(), {}, data=secret_data({KEY: value}))

    async def read(self, secret: SecretRecord) -> str:
        stored = self._stored(secret)
        live = await stored.require()
        try:
            return b64decode(live["data"][KEY]).decode()
        except (KeyError, ValueError):
            message = f"The Kubernetes Secret {stored.name} is damaged. Create a new resource."
            raise DependencyUnavailableError(message) from None

    async def delete(self, secret: SecretRecord) -> None:
        await self._stored(secret).delete()

    def _stored(self, secret: SecretRecord) -> StoredObject:
        marks = ownership(namespace=secret.namespace_id, secret=secret.id)
        marks["annotations"][f"{DOMAIN}/secret-driver-id"] = self.id
        return StoredObject(
            cluster=self.cluster,
            kind=SECRET,
            namespace_id=secret.namespace_id,
            name=secret.location.get("name") or _name(secret),
            marks=marks,
            uid=secret.location.get("uid"),
        )


def _name(secret: SecretRecord) -> str:
    """The last part is as random as the ID that it comes from, and lets an orphan be found with no right to list."""
    own = digest(secret.id, 24)
    return f"secret-{digest(secret.namespace_id, 12)}-{own[:12]}-{own[12:]}"
