"""A made-up solver that writes VTK files: a warm spot that grows and drifts on a graded plate.

usage: vtk_solver.py POWER PLACE [--pause SECONDS] [--start TIME]
It writes T and U every 0.5, and a probe every 0.05. It stops after a frame once STOP exists.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkRectilinearGrid
from vtkmodules.vtkFiltersCore import vtkAppendFilter
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter, vtkXMLUnstructuredGridWriter

END, FRAMES, ROWS_A_FRAME = 10.0, 20, 10


class Plate:
    def __init__(self, side=50, grading=2.0):
        self.x, self.y = np.linspace(0, 1, side + 1) ** grading, np.linspace(0, 1, side + 1)
        middles = np.meshgrid(*((edges[1:] + edges[:-1]) / 2 for edges in (self.x, self.y)))
        self.centres = np.column_stack([along.ravel() for along in middles])
        self.nodes = np.column_stack([along.ravel() for along in np.meshgrid(self.x, self.y)])
        self.areas = np.outer(np.diff(self.y), np.diff(self.x)).ravel()

    def write(self, path, cells=None, points=None, stated_time=None):
        grid = vtkRectilinearGrid()
        grid.SetDimensions(len(self.x), len(self.y), 1)
        grid.SetXCoordinates(numpy_to_vtk(self.x))
        grid.SetYCoordinates(numpy_to_vtk(self.y))
        is_surface = path.suffix == ".vtp"
        convert = vtkGeometryFilter() if is_surface else vtkAppendFilter()
        convert.SetInputData(grid)
        convert.Update()
        data = convert.GetOutput()
        times = None if stated_time is None else {"TimeValue": np.array([stated_time], "f4")}
        places = data.GetCellData(), data.GetPointData(), data.GetFieldData()
        for place, arrays in zip(places, (cells, points, times), strict=True):
            for name, values in (arrays or {}).items():
                array = numpy_to_vtk(np.ascontiguousarray(values), deep=True)
                array.SetName(name)
                place.AddArray(array)
        writer = vtkXMLPolyDataWriter() if is_surface else vtkXMLUnstructuredGridWriter()
        writer.SetInputData(data)
        writer.SetFileName(str(path))
        writer.Write()


def write_index(path, files):
    """`files` are each file's name with its time."""
    entries = "".join(f'<DataSet timestep="{at}" file="{name}"/>' for name, at in files)
    path.write_text(f'<VTKFile type="Collection"><Collection>{entries}</Collection></VTKFile>')


def fields(power, place, now, at):
    grown = 1 - np.exp(-now / 3)
    spot = np.exp(-np.square((at - [place, 0.3 + 0.3 * grown]) / 0.3).sum(1))
    velocity = np.column_stack([spot * grown, -spot * place, 0 * spot])
    return {"T": 300 + power * grown * spot, "U": velocity}


def probe(power, now):
    return power * (1 - np.exp(-now / 2))


def solve(folder, power, place, plate=None, pause=0.0, start=0.0):
    plate, files = plate or Plate(), []
    folder.mkdir(exist_ok=True)
    with (folder / "out.csv").open("w", buffering=1) as table:
        table.write("time,probe\n")
        for frame in range(round(start / END * FRAMES) + 1, FRAMES + 1):
            time.sleep(pause)
            for row in range((frame - 1) * ROWS_A_FRAME + 1, frame * ROWS_A_FRAME + 1):
                now = END * row / (FRAMES * ROWS_A_FRAME)
                table.write(f"{now:g},{probe(power, now)}\n")
            files.append((f"plate_{frame}.vtu", now))
            plate.write(folder / files[-1][0], fields(power, place, now, plate.centres))
            write_index(folder / "plate.pvd", files)
            if (folder / "STOP").exists():
                break
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("power", type=float)
    parser.add_argument("place", type=float)
    parser.add_argument("--pause", type=float, default=0.0)
    parser.add_argument("--start", type=float, default=0.0)
    solve(Path(), **vars(parser.parse_args()))
