parameters:
  n: [10, 160]                       # cells along each side
  Ra: {range: [1e3, 1e5], scale: log}
time: {end: 5000}                    # iterations at most, as endTime in controlDict
quantities:
  Nu: {column: areaAverage(Nu), tolerance: 1e-4, measure: final}
solver:
  adapter: openfoam
  template: case
  command: blockMesh && buoyantBoussinesqSimpleFoam
