import pytest_asyncio

from kubedag.templates.renderer import Renderer


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def renderer():
    renderer = Renderer()
    yield renderer
    await renderer.close()
