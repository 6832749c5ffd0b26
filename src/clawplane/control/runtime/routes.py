from functools import partial

from clawplane.control.http.route import AGENT, DEPLOYMENT, KIB, Route
from clawplane.control.runtime import chat, history, logs, status, workspace

FILE = AGENT + "/workspace/files/{name}"
CREDENTIALS = AGENT + "/runtime-credentials"
CHAT = AGENT + "/v1/chat/completions"
OPERATE = "agent:operate agent:read"
INSPECT = OPERATE + " agent_revision:read"
READ_LOGS = "agent:read_logs agent:read"
# JSON may spend six bytes on each of a file's 16 KiB. A turn may carry a long history, or pictures.
MAX_FILE_BODY = 100 * KIB
MAX_CHAT_BODY = 8192 * KIB
OR_TEXT, OR_EVENTS = ("application/json", "text/plain"), ("application/json", "text/event-stream")

Live = partial(Route, slow=True)
Turn = partial(Live, credential="bearer", max_body=MAX_CHAT_BODY, media_types=OR_EVENTS)

ROUTES = [
    Live("GET", DEPLOYMENT + "/runtime", status.describe, INSPECT, "agents.runtime.read"),
    Live("POST", DEPLOYMENT + "/diagnostics", status.diagnose, INSPECT, "agents.deployments.diagnose"),
    Live("GET", DEPLOYMENT + "/runtime/logs", logs.read, READ_LOGS, "agents.runtime_logs.view", media_types=OR_TEXT),
    Live("GET", AGENT + "/runtime-images", status.images, "agent:read", "agents.runtime_images.read"),
    Live("GET", CREDENTIALS, status.credentials, "agent:read", "agents.runtime_credentials.read"),
    Live("POST", CREDENTIALS, status.provision_credentials, OPERATE, "agents.runtime_credentials.provision"),
    Live("GET", FILE, workspace.read, "agent:read", "agents.workspace.files.read"),
    Live("PUT", FILE, workspace.write, "agent:operate", "agents.workspace.files.write", max_body=MAX_FILE_BODY),
    Turn("POST", CHAT, chat.complete, "agent:chat", "agents.chat"),
    Live("GET", AGENT + "/chat/history", history.read, "agent:chat", "agents.chat.history"),
]
