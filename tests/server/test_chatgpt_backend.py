import pytest

from clawplane.server.installation import Surroundings, open_drivers
from clawplane.server.settings import SettingError
from tests.server.test_installation import CHATGPT
from tests.server.test_installation_drivers import with_kubeconfig

__all__ = ["with_kubeconfig"]


async def test_only_the_api_has_the_driver_and_reads_its_key(db, with_kubeconfig, tmp_path):
    key = tmp_path / "admin-key"
    installation = with_kubeconfig(CHATGPT, {"backend.0.configuration.apiKeyPath": str(key)})
    assert not installation.warnings

    async def driver(**surroundings):
        async with open_drivers(installation, db, Surroundings(**surroundings)) as drivers:
            return drivers.service_account

    assert await driver() is None
    with pytest.raises(SettingError, match="apiKeyPath of the Backend chatgpt cannot be read"):
        await driver(is_api=True)
    for wrong in "", "two\nlines", "schlüssel":
        key.write_text(wrong)
        with pytest.raises(SettingError, match="must hold one token"):
            await driver(is_api=True)
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        key.write_text("the-key\r\n", encoding)
        opened = await driver(is_api=True)
        assert (opened.id, opened.backend_id) == ("accounts", "chatgpt")
