"""Saving and opening results."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

import xarray as xr

from simstudy.core.errors import InputError
from simstudy.core.files import PathLike, replacing

FORMAT_VERSION = 1
RESULTS = "results.nc"


def provenance(config: dict[str, Any], **records: Any) -> dict[str, Any]:
    """The attributes that say how a result was made. netCDF has no mappings, so most are JSON."""
    from simstudy.study.libraries import versions

    records = {"config": config, "versions": versions(), **records}
    return {
        "format_version": FORMAT_VERSION,
        **{name: config[name] for name in ("study", "seed") if name in config},
        **{name: json.dumps(record, ensure_ascii=False) for name, record in records.items()},
    }


def save_results(results: xr.Dataset, path: Path) -> None:
    """Write a result whole or not at all. An earlier one with other values moves to `earlier/`."""
    results = results.drop_encoding()
    with replacing(path) as temporary:
        try:
            results.to_netcdf(temporary, engine="netcdf4")
        except RuntimeError as error:
            raise OSError(f"{error}; the disk may be full") from None
        if path.exists() and not read_results(path).equals(read_results(temporary)):
            _keep_copy(path)


def _keep_copy(path: Path) -> None:
    earlier = path.parent / "earlier"
    number = len(list(earlier.glob("*.nc"))) + 1
    while (copy := earlier / f"results-{number}.nc").exists():
        number += 1
    with replacing(copy) as temporary:
        temporary.write_bytes(path.read_bytes())


def read_results(path: Path, attributes_only: bool = False) -> xr.Dataset:
    try:
        with closing(xr.backends.NetCDF4DataStore.open(path)) as store:
            variables, attributes = store.load()
            version = attributes.get("format_version")
            if version is None:
                raise InputError(f"{path} is a netCDF file, but not a result of simstudy.")
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}. Upgrade simstudy to open it."
                )
            if attributes_only:
                return xr.Dataset(attrs=attributes)
            for variable in variables.values():
                # Left in, it would pad every text to the longest, which can take gigabytes.
                if variable.encoding.get("dtype") is str:
                    del variable.encoding["dtype"]
            return xr.decode_cf(xr.Dataset(variables, attrs=attributes), decode_times=False).load()
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be opened as a result: {cause}.") from None


def open_results(path: PathLike) -> xr.Dataset:
    """Load a result file, or the folder of a run or a sweep.

    An unfinished study gives what it has measured so far, with the attribute `finished` at 0.
    """
    from simstudy.study.sweeps import MANIFEST, Sweep

    path = Path(path).expanduser()
    if path.is_file():
        return read_results(path)
    folder = path.parent if path.name == RESULTS else path
    if (folder / MANIFEST).exists():
        return Sweep.load(folder).combine(folder)
    results = open_run(folder)
    if results is None:
        raise InputError(f"{path} holds no result and no checkpoints.")
    return results


def open_run(folder: Path) -> xr.Dataset | None:
    """One run's result or, if it has later work, the checkpoints of the stage in progress."""
    from simstudy.study.checkpoints import CHECKPOINTS, Checkpoints
    from simstudy.study.layout import Layout

    has_result = (folder / RESULTS).exists()
    if (folder / CHECKPOINTS).exists():
        with closing(Checkpoints(folder, create=False)) as checkpoints:
            notes = checkpoints.notes()
            if "layout" in notes and (notes.get("unsaved") or not has_result):
                layout = Layout(*notes["layout"])
                partial = layout.assemble(layout.load(checkpoints))
                return partial.assign_attrs(notes["attrs"], finished=0)
    return read_results(folder / RESULTS) if has_result else None
