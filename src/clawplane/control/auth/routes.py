from clawplane.control.auth import accounts, service_keys, sessions
from clawplane.control.http.route import ADMIN, PUBLIC, Route

AUTH = "/api/auth"

ROUTES = [
    Route("POST", AUTH + "/sign-in/email", sessions.sign_in, PUBLIC, "auth.sign-in"),
    Route("GET", AUTH + "/session", sessions.current, PUBLIC, "auth.session"),
    Route("POST", AUTH + "/sign-out", sessions.sign_out, PUBLIC, "auth.sign-out"),
    Route("GET", AUTH + "/providers", sessions.providers, PUBLIC, "auth.providers"),
    Route("POST", AUTH + "/accounts", accounts.create, ADMIN, "auth.accounts.create", 201, credential="cookie"),
    Route("POST", AUTH + "/service-keys", service_keys.issue, ADMIN, "auth.service-keys.create", 201),
    Route("DELETE", AUTH + "/service-keys/{keyId}", service_keys.revoke, ADMIN, "auth.service-keys.revoke"),
]
