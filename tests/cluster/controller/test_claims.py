import pytest

from clawplane.kube.kinds import CLAIM, SECRET, STATEFUL_SET, Key, Kind
from clawplane.operator.crd.instance import INSTANCE
from tests.support.kubernetes import condition

pytestmark = pytest.mark.cluster

STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes")


def stored(**persistence):
    return {"storage": {"persistence": persistence}}


@pytest.fixture
async def growable(api, space):
    """A class that allows growth, with one disk. Nothing resizes the disk itself."""
    name = {"name": space.name}
    disk = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": space.name,
        "hostPath": {"path": "/none"},
    }
    made = {
        STORAGE_CLASS: STORAGE_CLASS.document(name, provisioner="example.test/none", allowVolumeExpansion=True),
        VOLUME: VOLUME.document(name, spec=disk),
    }
    made = {kind: await api.create(kind, document, manager="test") for kind, document in made.items()}
    yield space.name
    for kind, document in made.items():
        await api.delete(kind, Key.of(document), uid=document["metadata"]["uid"])


async def test_a_claim_grows_with_no_restart_and_never_shrinks(operator, space, growable):
    await operator.deploy(stored(storageClass=growable, size="1Gi"))
    await space.until(CLAIM, lambda claim: claim["status"]["phase"] == "Bound", "a-data")
    pod = await space.pod_id()

    await operator.apply(stored(storageClass=growable, size="2Gi"))
    await space.until(CLAIM, lambda claim: claim["spec"]["resources"]["requests"]["storage"] == "2Gi", "a-data")
    await operator.apply(stored(storageClass=growable, size="1500Mi"))
    await space.status("Running", StorageReady="CannotShrink")
    assert await space.pod_id() == pod


async def test_a_claim_that_cannot_grow_says_so(operator, space):
    await operator.deploy({})
    await operator.apply(stored(size="20Gi"))
    instance = await space.status("Running", StorageReady="ResizeFailed")
    assert "a-data cannot grow to 20Gi" in condition(instance, "StorageReady")[2]


@pytest.mark.parametrize(
    "history",
    [
        [stored(orphan=True)],
        [stored(orphan=False), stored(orphan=True)],
        [stored(orphan=False), stored(orphan=False, enabled=False)],
        [stored(orphan=False), stored(orphan=False, existingClaim="a-data")],
    ],
)
async def test_the_claim_survives_a_foreground_deletion(operator, space, history):
    for spec in history:
        await operator.apply(spec)
        await space.status(ServiceReady="ServiceCreated")
    await space.kubectl("delete", "openclawinstance", "a", "--cascade=foreground")

    await space.gone(STATEFUL_SET)
    await space.gone(SECRET, "a-gateway-token")
    assert not {"deletionTimestamp", "ownerReferences"} & (await space.get(CLAIM, "a-data"))["metadata"].keys()


async def test_the_claim_goes_with_the_instance_when_the_spec_says_so(operator, space):
    await operator.deploy(stored(orphan=False))
    await space.delete(INSTANCE)
    await space.gone(CLAIM, "a-data")


async def test_the_browsers_profile_outlives_switching_it_off(operator, space):
    await operator.deploy({"chromium": {"enabled": True, "persistence": {"enabled": True, "storageClass": "none"}}})
    await operator.deploy({})
    assert "deletionTimestamp" not in (await space.get(CLAIM, "a-chromium-data"))["metadata"]
