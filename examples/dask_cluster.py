"""A formula over a Dask data frame, on a cluster of local processes.

python examples/dask_cluster.py 2000000

A formula travels as its source and options. A worker compiles it when it first arrives, and keeps it for later tasks.
"""

import argparse

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import pinfold

TOTAL = pinfold.formula("price * qty * (0.9 if region == 'EU' else 1)")


def local_cluster() -> LocalCluster:
    """Nothing listens beyond this machine."""
    return LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )


def make_orders(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "price": random.integers(100, 10_000, rows) / 100,
            "qty": random.integers(1, 20, rows),
            "region": pd.Categorical(random.choice(["EU", "US", "APAC"], rows)),
        }
    )


def totals(orders: dd.DataFrame) -> dd.Series:
    # The cluster already has a process for each core, so each task keeps to one thread.
    return orders.map_partitions(TOTAL.columns, threads=1, meta=(None, "float64"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=1_000_000)
    orders = dd.from_pandas(make_orders(parser.parse_args().rows), npartitions=8)
    with local_cluster() as cluster, Client(cluster):
        print(f"revenue: {totals(orders).sum().compute():,.2f}")


if __name__ == "__main__":
    main()
