"""Small GIS files for tests. Geometries and bounds are given in WGS84 degrees."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyogrio.raw
import pyproj
import rasterio
import shapely

from tests.support.archives import create_zip

NODATA = -32768


@cache
def _get_transformer(crs):
    return pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)


def project(geometries, crs):
    transformer = _get_transformer(crs)
    return shapely.transform(
        np.asarray(geometries, object), transformer.transform, include_z=None, interleaved=False
    )


def _write_layer(path, frame, geometries, crs, **options):
    frame = pd.DataFrame(frame)
    geometry_type = "Unknown"
    if not isinstance(geometries[0], bytes):  # Shapely has no arcs, so those are given as WKB.
        geometry_type = geometries[0].geom_type + (" Z" if geometries[0].has_z else "")
        geometries = shapely.to_wkb(project(geometries, crs))
    pyogrio.raw.write(
        path,
        np.array(geometries, object),
        [frame[name].to_numpy() for name in frame],
        list(frame),
        crs=pyproj.CRS(crs).to_wkt(),
        geometry_type=geometry_type,
        **options,
    )


def create_shapefile_parts(frame, geometries, crs="EPSG:4547", encoding="gbk", name="layer"):
    """Return the `.shp`, `.shx`, `.dbf`, `.prj` and `.cpg` files by name."""
    with TemporaryDirectory() as directory:
        _write_layer(Path(directory, "layer.shp"), frame, geometries, crs, encoding=encoding)
        return {name + path.suffix: path.read_bytes() for path in Path(directory).iterdir()}


def create_shapefile(frame, geometries, *, omit=(), **options):
    """Return a zipped shapefile, without the files whose suffixes are in the tuple `omit`."""
    parts = create_shapefile_parts(frame, geometries, **options)
    return create_zip({name: data for name, data in parts.items() if not name.endswith(omit)})


def create_geopackage(layers, crs="EPSG:4547"):
    """Return a GeoPackage of `layers`, which maps a name to `(frame, geometries)`."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "layers.gpkg")
        for name, (frame, geometries) in layers.items():
            _write_layer(path, frame, geometries, crs, layer=name, driver="GPKG")
        return path.read_bytes()


def create_geojson(frame, geometries, crs="EPSG:4326"):
    features = [
        {"type": "Feature", "properties": properties, "geometry": geometry.__geo_interface__}
        for properties, geometry in zip(
            pd.DataFrame(frame).to_dict("records"), project(geometries, crs), strict=True
        )
    ]
    member = {"type": "name", "properties": {"name": crs}}
    document = {"type": "FeatureCollection", "crs": member, "features": features}
    return json.dumps(document, ensure_ascii=False).encode()


def create_geotiff(
    bounds, compute_elevation, crs="EPSG:4326", size=100, states_crs=True, **profile
):
    """Return `size` × `size` pixels of `compute_elevation(lon, lat)`, with NaN as nodata."""
    left, bottom, right, top = project([shapely.box(*bounds)], crs)[0].bounds
    transform = rasterio.transform.from_bounds(left, bottom, right, top, size, size)
    x, y = transform @ tuple(np.meshgrid(np.arange(size) + 0.5, np.arange(size) + 0.5))
    lon, lat = _get_transformer(crs).transform(x, y, direction="INVERSE")
    elevation_m = np.broadcast_to(compute_elevation(lon, lat), lon.shape)
    defaults = {"transform": transform, "nodata": NODATA, "dtype": "float32"}
    defaults["crs"] = crs if states_crs else None
    with rasterio.MemoryFile() as file:
        with file.open("GTiff", size, size, count=1, **defaults | profile) as dataset:
            dataset.write(np.nan_to_num(elevation_m, nan=NODATA), 1)
        return file.read()
