"""A Namespace's webhooks, and what has been sent to them."""

from collections.abc import Sequence

from clawplane.client.collection import Collection
from clawplane.client.polling import until
from clawplane.schemas.webhooks import Delivery, Webhook, WebhookCreate


class Webhooks(Collection[Webhook, WebhookCreate]):
    """Only what `create` returns holds the signing secret."""

    async def deliveries(self, reference: str, limit: int = 50) -> Sequence[Delivery]:
        """The newest first."""
        path = f"{await self._path_of(reference)}/deliveries"
        return await self._transport.call("GET", path, list[Delivery], query={"limit": limit})

    async def ping(self, reference: str) -> Delivery:
        """Queue a test event."""
        return await self._transport.call("POST", f"{await self._path_of(reference)}/ping", Delivery)

    async def wait_until_tried(self, reference: str, delivery: Delivery) -> Delivery:
        """Return a recent delivery once its first attempt has ended."""
        webhook_id = await self.id_of(reference)

        async def read() -> Delivery:
            return next((each for each in await self.deliveries(webhook_id) if each.id == delivery.id), delivery)

        return await until(read, lambda seen: seen.outcome is not None)
