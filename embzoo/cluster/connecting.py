"""Finds a scheduler. Nothing imports Dask before this does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from embzoo.cluster.needs import Needs
from embzoo.errors import ClusterError

if TYPE_CHECKING:
    from embzoo.cluster.tasks import Cluster

_SECONDS_TO_CONNECT = 3
_EXAMPLE = "Give the address that `dask scheduler` prints, as in tcp://HOST:8786."


@contextmanager
def connect(
    address: str, needs: Needs, threads: int | None, memory: int | str | None
) -> Iterator[Cluster]:
    """The cluster behind `address`, whose present workers all meet `needs`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError(
            "--scheduler needs Dask. Install it with: pip install 'embzoo[dask]'"
        ) from error
    from embzoo.cluster.tasks import Cluster, Terms

    if not isinstance(address, str) or not address.strip():
        raise ClusterError(f"{address!r} is not the address of a scheduler. {_EXAMPLE}")
    try:
        client = Client(address.strip(), timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except Exception as error:  # what answers at a wrong port can cause any error
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address} ({str(error) or repr(error)}). {_EXAMPLE}"
        ) from error
    try:
        cluster = Cluster(client, Terms(needs, threads, memory))
        cluster.check()
        yield cluster
    finally:
        client.close()
