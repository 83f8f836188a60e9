"""An existing Dask cluster, as a plain `concurrent.futures.Executor`."""

from concurrent.futures import Executor

from collab_utils.errors import InputError


def connect(address: str) -> Executor:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs the dask extra. Install it with: pip install -e ".[dask]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler with a worker answers at {address}: {error}") from None
    return client.get_executor(pure=False)
