"""What the API process does for ServiceAccounts and device logins with no request."""

import asyncio
import itertools
from contextlib import AbstractAsyncContextManager
from typing import get_args

from clawplane.control.background import alongside
from clawplane.control.device_logins.service import remove_expired
from clawplane.control.logs import log
from clawplane.control.plane import Plane
from clawplane.control.service_accounts import expiry, leftovers
from clawplane.failures import cause_of
from clawplane.schemas.service_accounts import Validity

SECONDS = 30
ROUNDS_PER_WARNING = 120


def keeping_accounts(plane: Plane) -> AbstractAsyncContextManager[None]:
    return alongside(_keep_up(plane))


async def _keep_up(plane: Plane) -> None:
    if metrics := plane.drivers.service_account and plane.metrics:
        needed = metrics.gauge("occ_service_account_credentials", "Issued credentials that are needed.", "validity")
        unwanted = metrics.gauge("occ_service_account_leftovers", "Accounts and credentials still to be deleted.")
    for number in itertools.count():
        try:
            await remove_expired(plane)
            counts = await expiry.survey(plane, warn=number % ROUNDS_PER_WARNING == 0)
            left = await leftovers.sweep(plane)
            if metrics:
                for each in get_args(Validity):
                    needed.labels(each).set(counts[each])
                unwanted.set(left)
        except Exception as error:
            log.warning("service-account.cleanup-warning", cause=cause_of(error))
        await asyncio.sleep(SECONDS)
