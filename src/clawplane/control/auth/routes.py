from functools import partial

from clawplane.control.auth import accounts, links, logins, methods, recovery, service_keys, sessions
from clawplane.control.auth.external import flow
from clawplane.control.http.route import ADMIN, NAMESPACE, PUBLIC, SIGNED_IN, Route

AUTH = "/api/auth"
ACCOUNT = AUTH + "/accounts/{userId}"
PROVIDER = AUTH + "/providers/{provider}"
KEYS, NAMESPACE_KEYS = AUTH + "/service-keys", NAMESPACE + "/service-keys"
NAMESPACE_ADMIN = "namespace:administer"
Person = partial(Route, credential="person")

ROUTES = [
    Route("POST", AUTH + "/sign-in/email", sessions.sign_in, PUBLIC, "auth.sign-in"),
    Route("GET", AUTH + "/session", sessions.current, PUBLIC, "auth.session"),
    Route("POST", AUTH + "/sign-out", sessions.sign_out, PUBLIC, "auth.sign-out"),
    Person("POST", AUTH + "/password", sessions.change_password, SIGNED_IN, "auth.password.change"),
    Route("POST", AUTH + "/links/inspect", links.inspect, PUBLIC, "auth.links.inspect"),
    Route("POST", AUTH + "/links/redeem", links.redeem, PUBLIC, "auth.links.redeem"),
    Route("POST", AUTH + "/logins", logins.start, PUBLIC, "auth.logins.start", 201),
    Route("POST", AUTH + "/logins/poll", logins.poll, PUBLIC, "auth.logins.poll"),
    Route("POST", AUTH + "/logins/approve", logins.approve, SIGNED_IN, "auth.logins.approve", credential="cookie"),
    Person("POST", AUTH + "/logout", logins.log_out, SIGNED_IN, "auth.logout"),
    Route("GET", AUTH + "/providers", sessions.providers, PUBLIC, "auth.providers"),
    Route("POST", PROVIDER + "/start", flow.start, PUBLIC, "auth.providers.start"),
    Route("GET", PROVIDER + "/callback", flow.callback, PUBLIC, "auth.providers.callback", 302, media_types=()),
    Route("POST", PROVIDER + "/result", flow.result, PUBLIC, "auth.providers.result"),
    Route("GET", AUTH + "/accounts", accounts.list_all, ADMIN, "auth.accounts.list"),
    Person("POST", AUTH + "/accounts", accounts.create, ADMIN, "auth.accounts.create", 201),
    Route("POST", AUTH + "/invitations", links.invite, ADMIN, "auth.accounts.invite", 201),
    Route("POST", ACCOUNT + "/reset", links.reset, ADMIN, "auth.accounts.reset"),
    Person("GET", ACCOUNT, accounts.read, ADMIN, "auth.accounts.read"),
    Person("POST", ACCOUNT + "/disable", accounts.disable, ADMIN, "auth.accounts.disable"),
    Person("POST", ACCOUNT + "/enable", accounts.enable, ADMIN, "auth.accounts.enable"),
    Person("POST", ACCOUNT + "/revoke", accounts.revoke, ADMIN, "auth.accounts.revoke"),
    Person("POST", ACCOUNT + "/enrol", methods.enrol, ADMIN, "auth.accounts.enrol"),
    Person("POST", ACCOUNT + "/providers/{provider}", methods.attach, ADMIN, "auth.accounts.attach"),
    Person("POST", ACCOUNT + "/methods/{methodId}/detach", methods.detach, ADMIN, "auth.accounts.detach"),
    Person("GET", AUTH + "/recovery", recovery.read, ADMIN, "auth.recovery.read"),
    Person("POST", AUTH + "/recovery", recovery.move, ADMIN, "auth.recovery.update"),
    Route("GET", KEYS, service_keys.list_all, ADMIN, "auth.service-keys.list"),
    Route("POST", KEYS, service_keys.issue, ADMIN, "auth.service-keys.create", 201),
    Route("DELETE", KEYS + "/{keyId}", service_keys.revoke, ADMIN, "auth.service-keys.revoke"),
    Route("GET", NAMESPACE_KEYS, service_keys.list_all, NAMESPACE_ADMIN, "service_keys.list"),
    Route("POST", NAMESPACE_KEYS, service_keys.issue, NAMESPACE_ADMIN, "service_keys.create", 201),
    Route("DELETE", NAMESPACE_KEYS + "/{keyId}", service_keys.revoke, NAMESPACE_ADMIN, "service_keys.revoke"),
]
