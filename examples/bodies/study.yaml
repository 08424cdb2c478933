# Air in a closed box, 100 mm square, with walls at 300 K and two heated rods of 10 mm across.
# All lengths are in mm, also in the case: case/system/extrudeMeshDict says why.
parameters:
  x_A: [15, 85]            # mm; the lower rod, at a height of 20 mm
  x_B: [15, 85]            # mm; the upper rod, at 310 K
  y_B: [40, 80]            # mm
  T_A: [305, 320]          # K
time: {end: 10}            # s, as endTime in controlDict
quantities:                # the plumes sway, so ask for the mean error, not the largest
  T: {field: T, measure: mean, tolerance: 3% of range, unit: K}
  U: {field: U, measure: mean, tolerance: 10% of range, unit: mm/s}
  p_rgh: {field: p_rgh, measure: mean, tolerance: 5% of range, unit: mm2/s2}
surrogate: world
stopping: {audit: 0}       # leave these two lines out in a real study
training: {automatic: false}
solver:
  template: case
  derived:
    cells: 60              # along a wall; those around the rods are half as wide
    width: 100 / cells     # mm, of a cell
    depth: 1 / width       # mm, of the mesh
  mesh: blockMesh && snappyHexMesh -overwrite && extrudeMesh
  command: buoyantBoussinesqPimpleFoam
  timeout: 5m
