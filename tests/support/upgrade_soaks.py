"""What the worker does with a Compute Driver in an upgrade whose soak fails."""

from dataclasses import replace

from clawplane.testing.deploys import finish


async def upgrade_and_hold_back(agent):
    """Deploy on the Driver's present image, without retiring the revision that served. Returns that one."""
    left, upgraded = agent.active, agent.revision()
    await agent.prepare(upgraded)
    await finish(agent.driver.activate_revision, upgraded, replace(agent.launch, predecessor=left))
    agent.active = upgraded
    await finish(agent.driver.retire_revisions, agent.ref, {left.id, upgraded.id})
    return left
