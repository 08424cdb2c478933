"""A solver's fields on its own mesh: time folders, VTK series and exports.

Only `vtk_data.py` and `cut.py` import VTK, and only a study of such fields imports those.
"""
