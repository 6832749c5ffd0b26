from functools import partial

from clawplane.control.http.route import AGENT, PUBLIC, Route
from clawplane.control.native_admin import service, tickets

STATUS = AGENT + "/native-admin"
Page = partial(Route, media_types=("text/html",))

ROUTES = [
    Route(
        "GET", STATUS, service.describe, "agent:administer", "agents.native_admin.read", credential="cookie", slow=True
    ),
    Page("GET", tickets.ISSUE_PATH, service.enter, PUBLIC, "auth.native_admin.enter", also=(303, None)),
]
