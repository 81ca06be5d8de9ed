"""Sphinx configuration for the manual: sphinx-build -W -c .ci/site vignettes build/site"""

import causaldir

project = "causaldir"
release = causaldir.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
default_role = "py:obj"
autodoc_typehints = "none"
napoleon_use_param = False
napoleon_use_rtype = False
html_theme = "furo"
html_title = f"causaldir {release}"
html_show_copyright = False
