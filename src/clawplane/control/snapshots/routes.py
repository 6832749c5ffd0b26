from clawplane.control.http.route import AGENT, KIB, NAMED_IN_BODY, NAMESPACE, Route
from clawplane.control.snapshots import restores, schedules, service

SNAPSHOTS = NAMESPACE + "/snapshots"
SNAPSHOT = SNAPSHOTS + "/{snapshotId}"
SCHEDULE = AGENT + "/snapshot-schedule"
# A snapshot takes the permissions of its Agent, which the path does not name.
OF_ITS_AGENT = NAMED_IN_BODY
SCHEDULING = "agent:operate agent:administer"
TAR = (service.TAR,)

ROUTES = [
    Route("POST", AGENT + "/snapshots", service.take, "agent:operate", "snapshots.take", 202),
    Route("POST", AGENT + "/restore", restores.restore, "agent:administer agent:deploy", "snapshots.restore", 202),
    Route("GET", SCHEDULE, schedules.read, "agent:read", "snapshots.schedule.read"),
    Route("PUT", SCHEDULE, schedules.put, SCHEDULING, "snapshots.schedule.set"),
    Route("DELETE", SCHEDULE, schedules.delete, SCHEDULING, "snapshots.schedule.delete", 204),
    Route("GET", SNAPSHOTS, service.list_all, "namespace:read", "snapshots.list"),
    Route("POST", SNAPSHOTS, service.begin_upload, "agent:create", "snapshots.upload", 201, max_body=512 * KIB),
    Route("PUT", SNAPSHOT + "/archive", service.upload, "agent:create", "snapshots.upload.archive", upload=service.TAR),
    Route("GET", SNAPSHOT, service.read, OF_ITS_AGENT, "snapshots.read"),
    Route("DELETE", SNAPSHOT, service.delete, OF_ITS_AGENT, "snapshots.delete", 204),
    Route("GET", SNAPSHOT + "/draft", service.read_draft, OF_ITS_AGENT, "snapshots.draft.read"),
    Route("GET", SNAPSHOT + "/export", service.export, OF_ITS_AGENT, "snapshots.export", slow=True, media_types=TAR),
]
