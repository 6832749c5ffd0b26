"""Giving a revision its session with the repository broker, and a way there."""

from clawplane.contracts import Launch, Revision
from clawplane.drivers.compute.kubernetes.render.network import broker_policy
from clawplane.drivers.compute.kubernetes.render.repositories import SESSION, material, secret_name
from clawplane.drivers.compute.kubernetes.site import Site
from clawplane.kube.kinds import SECRET
from clawplane.kube.values import secret_data
from clawplane.openclaw.values import text


async def deliver(site: Site, revision: Revision, launch: Launch) -> None:
    """A new session reaches the running pod, and restarts nothing."""
    if launch.repositories is None:
        return
    if broker := site.options.network.repository_credentials:
        await site.objects.keep(broker_policy(site.names, revision, broker))
    name = secret_name(site.names, revision)
    held = text(await site.get(SECRET, name), "metadata", "annotations", SESSION)
    if session := await launch.repositories(held or None):
        metadata = site.names.metadata(name, revision)
        metadata["annotations"][SESSION] = session.id
        await site.objects.keep(SECRET.document(metadata, type="Opaque", data=secret_data(material(session, revision))))
