import asyncio
import gc

import pytest

from relay.daemon.supervisor import log_stray_error
from relay.errors import StoreError


@pytest.mark.parametrize(("kind", "is_a_crash"), [(StoreError, False), (KeyError, True)])
def test_work_that_outlives_its_task_logs_a_traceback_only_for_a_crash(kind, is_a_crash, caplog):
    async def fail():
        raise kind("the database was moved.")

    async def abandon():
        asyncio.get_running_loop().set_exception_handler(log_stray_error)
        await asyncio.wait([asyncio.create_task(fail())])

    asyncio.run(abandon())
    gc.collect()
    assert ("Traceback" in caplog.text) is is_a_crash
