"""Sphinx settings."""

from obspy_scatsep import __version__

project, release = "obspy_scatsep", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
myst_heading_anchors = 2
html_theme, html_show_copyright = "furo", False
