"""Running the `nearwood` command inside a test, in a folder of its own."""

import csv
import io
import shlex
from pathlib import Path

import numpy as np

from nearwood.cli import main


class Terminal:
    def __init__(self, capture):
        self._capture = capture

    def run(self, line):
        """Standard output of a command that succeeds. Its remarks are left in `remarks`."""
        status = main(shlex.split(line))
        out, self.remarks = self._capture.readouterr()
        assert status == 0, self.remarks
        return out

    def rows(self, line):
        return list(csv.DictReader(io.StringIO(self.run(line), newline="")))

    def numbers(self, line):
        return np.loadtxt(io.StringIO(self.run(line)), delimiter=",", skiprows=1, ndmin=2)

    def refusal(self, line):
        """The one line with which a command fails."""
        status = main(shlex.split(line))
        out, remarks = self._capture.readouterr()
        assert status != 0 and not out
        *earlier, last = remarks.splitlines()
        assert last.startswith("nearwood: ") and "nearwood: " not in "".join(earlier)
        return last


def write(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))


def write_points(name, points, header="x,y,z"):
    np.savetxt(name, points, fmt="%.17g", delimiter=",", header=header, comments="")


def write_las(name, points, crs=None, scale=0.25, extras=(), point_format=3, **fields):
    """`crs` goes into GeoTIFF keys, or from format 6 on into WKT. A dict is the keys themselves."""
    import laspy
    import pyproj
    from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct

    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.broadcast_to(scale, 3), np.round(points[0]) + 1
    header.add_extra_dims(list(extras))
    if isinstance(crs, dict):
        directory = GeoKeyDirectoryVlr()
        directory.geo_keys = [GeoKeyEntryStruct(key, 0, 1, code) for key, code in crs.items()]
        directory.geo_keys_header.number_of_keys = len(crs)
        header.vlrs.append(directory)
    elif crs:
        header.add_crs(pyproj.CRS(crs))
    scan = laspy.LasData(header)
    scan.x, scan.y, scan.z = points.T
    for field, column in {"classification": np.where(points[:, 2] > 0, 6, 2), **fields}.items():
        scan[field] = column
    scan.write(name)
